weir_library(weir_config OBJECT FOLDERS .)
