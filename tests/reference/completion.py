"""Completion for bash."""

from collections.abc import Iterable

from reference.declared import NOTICE, Row

FUNCTION = """\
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
"""


def array(name: str, entries: dict[str, Iterable[str]]) -> str:
    lines = (f'  ["{key}"]="{" ".join(dict.fromkeys(words))}"\n' for key, words in entries.items())
    return f"declare -gA {name}=(\n{''.join(lines)})\n"


def document(declared: Row) -> str:
    words: dict[str, list[str]] = {}
    flags: dict[str, Iterable[str]] = {"weir": ["--version"]}
    choices: dict[str, Iterable[str]] = {}
    for command in declared["commands"]:
        path = "weir"
        for word in command["name"].split():
            words.setdefault(path, []).append(word)
            path += f" {word}"
        flags[path] = [flag["name"] for flag in command["flags"]]
        choices |= {f"{path} {flag['name']}": flag["choices"] for flag in command["flags"] if flag["choices"]}
    tables = [
        array("_weir_commands", dict(words)),
        array("_weir_flags", flags),
        array("_weir_choices", choices),
    ]
    return "\n".join([f"# shellcheck shell=bash\n# {NOTICE}\n", *tables, FUNCTION])
