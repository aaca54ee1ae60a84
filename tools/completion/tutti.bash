_tutti() {
  mapfile -t COMPREPLY < <("$1" --complete "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
  # An example's name may also begin the name of a file.
  if ((COMP_CWORD > 1)) && [[ $2 != -* && $3 != --* && ${COMP_WORDS[1]} != list ]]; then
    compopt -o filenames 2>/dev/null
    mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -f -- "$2")
  fi
}
complete -o default -F _tutti tutti
