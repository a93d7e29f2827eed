# shellcheck shell=bash
# Generated from the declarations by scripts/reference.

declare -gA _weir_commands=(
  ["weir"]="serve stream plan verify snapshot apply rebalance scale check resilience capacity metrics broker roll pin demo connect"
  ["weir stream"]="apply list show pause resume stop delete offsets reset-offsets accept-loss translate cutover failover failback audit"
  ["weir metrics"]="publish keys"
  ["weir broker"]="demote remove restore list ok-to-stop"
  ["weir pin"]="set drop list"
)

declare -gA _weir_flags=(
  ["weir"]="--version"
  ["weir serve"]="--bootstrap-server --command-config --port --override --balance --check"
  ["weir stream apply"]="--stopped --url --token-file --ca-file"
  ["weir stream list"]="--json --url --token-file --ca-file"
  ["weir stream show"]="--json --url --token-file --ca-file"
  ["weir stream pause"]="--url --token-file --ca-file"
  ["weir stream resume"]="--url --token-file --ca-file"
  ["weir stream stop"]="--force --url --token-file --ca-file"
  ["weir stream delete"]="--url --token-file --ca-file"
  ["weir stream offsets"]="--json --url --token-file --ca-file"
  ["weir stream reset-offsets"]="--partition --to --url --token-file --ca-file"
  ["weir stream accept-loss"]="--url --token-file --ca-file"
  ["weir stream translate"]="--partition --offset --bootstrap-server --command-config --json --url --token-file --ca-file"
  ["weir stream cutover"]="--dry-run --yes --timeout --json --url --token-file --ca-file"
  ["weir stream failover"]="--dry-run --yes --timeout --bootstrap-server --command-config --json --url --token-file --ca-file"
  ["weir stream failback"]="--dry-run --yes --timeout --stranded --json --url --token-file --ca-file"
  ["weir plan"]="--input --bootstrap-server --command-config --override --rack --capacity --output --json --goals --tolerance --max-disk --remove-brokers --remove-dirs --demote-brokers --from-brokers --to-brokers --topics --topics-exclude --replication-factor --assume-brokers --no-rack-repair --max-bytes --max-moves --max-age --ignore-marks --pins"
  ["weir verify"]="--input --bootstrap-server --command-config --override --rack --capacity --max-disk --remove-brokers --remove-dirs --demote-brokers --from-brokers --to-brokers --topics --topics-exclude --replication-factor --assume-brokers --pins --max-age --ignore-marks --json"
  ["weir snapshot"]="--input --bootstrap-server --command-config --override --rack --capacity --output --json"
  ["weir apply"]="--bootstrap-server --command-config --override --yes --throttle --concurrency --ignore-min-isr --stall-after --status --resume --cancel --rollback --json --rack --capacity --max-disk --remove-brokers --remove-dirs --replication-factor --ignore-marks"
  ["weir rebalance"]="--storage-threshold --storage-threshold-gb --topics --topics-exclude --brokers --tolerance --locality-scoped --max-disk --partition-limit --partition-size-threshold --optimize-leadership --out-path --out-file --metrics-age --ignore-warns --ignore-marks --verbose --input --bootstrap-server --command-config --override --rack --capacity --zk-addr --zk-prefix --zk-metrics-prefix"
  ["weir scale"]="--topics --topics-exclude --brokers --tolerance --locality-scoped --max-disk --partition-limit --partition-size-threshold --optimize-leadership --out-path --out-file --metrics-age --ignore-warns --ignore-marks --verbose --input --bootstrap-server --command-config --override --rack --capacity --zk-addr --zk-prefix --zk-metrics-prefix"
  ["weir check"]="--input --bootstrap-server --command-config --override --rack --capacity --pins --ignore --watch --timeout --json"
  ["weir resilience"]="--input --bootstrap-server --command-config --override --rack --capacity --layout --replication-factor --min-isr --quorum --require --failures --pins --json"
  ["weir capacity"]="--input --bootstrap-server --command-config --override --rack --capacity --growth --brokers --max-disk --max-use --max-replicas --pins --ignore-marks --json"
  ["weir metrics publish"]="--input --bootstrap-server --command-config --override --rack --capacity --to --cluster --serde --key-schema --salt --json"
  ["weir metrics keys"]="--input --partitions --salt --time --key-schema --json"
  ["weir broker demote"]="--for --forever --bootstrap-server --command-config --override --json"
  ["weir broker remove"]="--for --forever --bootstrap-server --command-config --override --json"
  ["weir broker restore"]="--bootstrap-server --command-config --override --json"
  ["weir broker list"]="--bootstrap-server --command-config --override --json"
  ["weir broker ok-to-stop"]="--bootstrap-server --command-config --override --rack --wait --allow-downtime --json"
  ["weir roll"]="--bootstrap-server --command-config --override --exec --rack --yes --concurrency --settle --timeout --allow-downtime --status --resume --rerun --assume-restarted --cancel --json"
  ["weir pin set"]="--brokers --racks --leader-racks --dedicated --bootstrap-server --command-config --override --json"
  ["weir pin drop"]="--bootstrap-server --command-config --override --json"
  ["weir pin list"]="--bootstrap-server --command-config --override --json"
  ["weir demo"]="--input --output --json --keep --port --rack --capacity"
  ["weir stream audit"]="--since --ignore --wait --source-config --destination-config --json --url --token-file --ca-file"
  ["weir connect"]="--bootstrap-server --command-config --for --topics --groups --override --json"
)

declare -gA _weir_choices=(
  ["weir plan --goals"]="disk replicas leaders cpu network-in network-out topic-leaders topic-replicas large-topics log-dirs none"
  ["weir resilience --require"]="no-data-loss available"
  ["weir resilience --failures"]="broker split site rack"
  ["weir metrics publish --key-schema"]="A B C D"
  ["weir metrics keys --key-schema"]="A B C D"
  ["weir stream audit --ignore"]="timestamp headers"
  ["weir connect --for"]="plan check serve balancer monitor apply executor roll source destination audit failover-source failover-destination acls-source acls-destination identical-offsets"
)

_weir() {
  local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} path=weir offer depth
  # Bash splits --flag=value at the sign.
  [[ $word != = ]] || word=
  [[ $before != = ]] || before=${COMP_WORDS[COMP_CWORD - 2]}
  for depth in 1 2; do
    if ((depth < COMP_CWORD)) && [[ ${_weir_commands[$path]-} ]]; then
      path+=" ${COMP_WORDS[depth]}"
    fi
  done
  offer=${_weir_commands[$path]-}${_weir_choices[$path $before]-}
  [[ $word != -* ]] || offer="${_weir_flags[$path]-} --help"
  mapfile -t COMPREPLY < <(compgen -W "$offer" -- "$word")
}
complete -o default -F _weir weir
