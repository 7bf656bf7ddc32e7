#!/usr/bin/env bash
# Test hosts h1, h2, ... and a login host, with Slurm and ssh. Each has its own network, name, processes and /tmp, and
# none can reach anything outside. It needs root. DIR must not lie under /tmp.
#   hosts.sh install                install what it needs from Debian
#   hosts.sh start DIR COUNT        start so many hosts, each with two make-believe GPUs for Slurm to deal out
#   hosts.sh on DIR HOST COMMAND    run a command there, in the current folder
#   hosts.sh cut|mend DIR HOST      take its link away, or give it back
#   hosts.sh delay DIR HOST MS      delay its link in each direction
#   hosts.sh kill DIR HOST          end all of its processes at once
#   hosts.sh stop DIR
set -euo pipefail
PATH=$PATH:/usr/sbin
script=$(realpath "$0")

install_packages() {
    local name as_root=()
    [ "$(id -u)" = 0 ] || as_root=(sudo)
    for name in slurmctld slurmd srun munged mpiexec.openmpi sshd ssh ip vde_switch wirefilter; do
        command -v "$name" >/dev/null && continue
        "${as_root[@]}" apt-get update -q
        "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -q -y --no-install-recommends \
            slurmctld slurmd slurm-client munge openmpi-bin openssh-server openssh-client iproute2 vde-switch \
            vde-wirefilter
        return
    done
}

on() {
    local host=$1
    shift
    SLURM_CONF=$dir/slurm.conf nsenter --target "$(cat "$dir/$host/pid")" --net --uts --ipc --pid --mount \
        env --chdir="$PWD" "$@"
}

# The first process of a host. The host ends with it.
boot() {
    local host=$1 path
    hostname "$host"
    mount --bind "$dir/hosts" /etc/hosts
    mount -t tmpfs none /dev/shm
    mount -t tmpfs none /run
    mkdir /run/sshd
    # What the hosts share stays in sight, even if it lies under /tmp.
    for path in "$(dirname "$script")/.." "${JAXSCALE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/jaxscale}"; do
        path=$(realpath -m "$path")
        [[ $path == /tmp/* ]] || continue
        mkdir -p "$dir/$host$path"
        mount --bind "$path" "$dir/$host$path"
    done
    mount --rbind "$dir/$host/tmp" /tmp
    ip link set lo up
    touch "$dir/$host/up"
    while true; do
        sleep 3600 &
        wait
    done
}

add_host() {
    local host=$1 address=$2
    mkdir -p "$dir/$host/spool" && mkdir -m 1777 "$dir/$host/tmp"
    setsid unshare --net --uts --ipc --pid --mount --fork --mount-proc "$script" boot "$dir" "$host" \
        </dev/null >"$dir/$host/log" 2>&1 &
    until [ -e "$dir/$host/up" ]; do
        kill -0 $! || { cat "$dir/$host/log" >&2 && return 1; }
        sleep 0.02
    done
    pgrep --parent $! >"$dir/$host/pid"
    if [ "$host" = login ]; then
        on login sh -c "ip link add lan type bridge && ip address add $address/24 dev lan && ip link set lan up"
        return
    fi
    nsenter --target "$(cat "$dir/login/pid")" --net \
        ip link add "$host" type veth peer name eth0 netns "$(cat "$dir/$host/pid")"
    on login ip link set "$host" master lan up
    on "$host" sh -c "ip address add $address/24 dev eth0 && ip link set eth0 up"
    on "$host" /usr/sbin/sshd -f "$dir/sshd_config" -E "$dir/$host/sshd.log"
}

configure() {
    local count=$1 number
    printf '127.0.0.1 localhost\n10.213.0.254 login\n' >"$dir/hosts"
    for number in $(seq "$count"); do echo "10.213.0.$number h$number" >>"$dir/hosts"; done
    (umask 077 && head -c 1024 /dev/urandom >"$dir/munge.key")
    ssh-keygen -q -t ed25519 -N '' -f "$dir/key"
    printf '%s\n' "HostKey $dir/key" "AuthorizedKeysFile $dir/key.pub" "PidFile none" "StrictModes no" "UsePAM yes" \
        "PasswordAuthentication no" "KbdInteractiveAuthentication no" "UseDNS no" >"$dir/sshd_config"
    echo "* $(cat "$dir/key.pub")" >"$dir/known_hosts"
    printf '%s\n' "IdentityFile $dir/key" "UserKnownHostsFile $dir/known_hosts" "BatchMode yes" >"$dir/ssh_config"
    for number in 0 1; do mknod "$dir/gpu$number" c 1 $((3 + 2 * number)); done
    echo "Name=gpu File=$dir/gpu[0-1]" >"$dir/gres.conf"
    cat >"$dir/slurm.conf" <<CONF
ClusterName=namespaces
SlurmctldHost=login
SlurmUser=root
AuthInfo=socket=$dir/munge.socket
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
GresTypes=gpu
SlurmdParameters=config_overrides
ReturnToService=2
StateSaveLocation=$dir/login/spool
SlurmctldPidFile=/run/slurmctld.pid
SlurmctldLogFile=$dir/login/slurmctld.log
SlurmdSpoolDir=$dir/%n/spool
SlurmdPidFile=/run/slurmd.pid
SlurmdLogFile=$dir/%n/slurmd.log
NodeName=h[1-$count] CPUs=$(nproc) Gres=gpu:2
PartitionName=all Nodes=ALL Default=YES State=UP
CONF
}

start() {
    local count=${1:?give the number of hosts} number
    mkdir -p "$dir" && cd "$dir"
    trap stop EXIT
    configure "$count"
    add_host login 10.213.0.254
    on login munged --force --socket="$dir/munge.socket" --key-file="$dir/munge.key" --pid-file=/run/munged.pid \
        --log-file="$dir/login/munged.log" --seed-file=/run/munge.seed 2>>"$dir/login/log"
    on login slurmctld -c
    for number in $(seq "$count"); do
        add_host "h$number" "10.213.0.$number"
        on "h$number" slurmd
    done
    for _ in $(seq 120); do
        [ "$(on login sinfo --noheader --states=idle --format=%D 2>/dev/null)" = "$count" ] && trap - EXIT && return
        sleep 0.25
    done
    tail "$dir"/*/*log >&2
    return 1
}

# Through two taps and a wire in user space, since not every kernel has netem.
delay() {
    local host=$1 ms=$2
    on login sh -ec "
        ip link add near-$host type bridge && ip link set near-$host up && ip link set $host master near-$host
        for end in a b; do ip tuntap add \$end-$host mode tap && ip link set \$end-$host up; done
        ip link set a-$host master near-$host && ip link set b-$host master lan
        vde_switch --daemon --hub --tap a-$host --sock $dir/$host/wire
        setsid -f sh -c 'sleep infinity | wirefilter -v $dir/$host/wire:tap://b-$host -d $ms'
    " </dev/null >>"$dir/$host/log" 2>&1
}

end_host() {
    [ ! -s "$dir/$1/pid" ] || kill -KILL "$(cat "$dir/$1/pid")" 2>/dev/null || true
    rm -f "$dir/$1/pid"
}

stop() {
    local folder
    for folder in "$dir"/*/; do end_host "$(basename "$folder")"; done
}

verb=${1:-}
case "$verb" in
install) install_packages && exit ;;
boot | start | on | cut | mend | delay | kill | stop) dir=$(realpath -m "${2:?give a folder}") && shift 2 ;;
*) sed -n '2,10s/^# //p' "$0" >&2 && exit 2 ;;
esac
case "$verb" in
cut) on login ip link set "$1" nomaster ;;
mend) on login ip link set "$1" master lan ;;
kill) end_host "$1" ;;
*) "$verb" "$@" ;;
esac
