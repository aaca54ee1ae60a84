complete -c tutti -a '(tutti --complete (commandline -opc)[2..] (commandline -ct) 2>/dev/null)'
