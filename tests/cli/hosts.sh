#!/bin/sh
# Runs a command on a private network with the hosts 10.77.0.2 and 10.77.0.3, and then prints how many bytes the
# second has received. All of it lives in namespaces that end with this script. `hosts.sh HOST COMMAND...` stands in
# for rsh there.
set -eu
PATH=$PATH:/usr/sbin:/sbin
case $1 in
  10.77.0.*)
    host=$1 && shift
    exec ip netns exec "$host" unshare --uts sh -c "hostname host${host##*.} && $*"
    ;;
  --inside) shift ;;
  *) exec unshare --map-root-user --net --mount "$0" --inside "$@" ;;
esac

mount -t tmpfs none /run
ip link set lo up
ip link add switch up type bridge
ip address add 10.77.0.1/24 dev switch
for number in 2 3; do
  host=10.77.0.$number
  ip netns add $host
  ip link add port$number up master switch type veth peer name eth0 netns $host
  ip -n $host address add $host/24 dev eth0
  ip -n $host link set eth0 up
  ip -n $host link set lo up
done
"$@"
echo "received: $(ip netns exec $host cat /sys/class/net/eth0/statistics/rx_bytes)" >&2
