#compdef tutti
compadd -- ${(f)"$($words[1] --complete "${(@)words[2,CURRENT]}" 2>/dev/null)"}
((CURRENT == 2)) || _files
