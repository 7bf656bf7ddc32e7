#!/usr/bin/env bash
# A two-node Slurm on loopback, for tests.
#   slurm.sh install      install it from Debian
#   slurm.sh start DIR    start it; then export SLURM_CONF=DIR/slurm.conf
#   slurm.sh stop DIR
set -euo pipefail
PATH=$PATH:/usr/sbin

install_packages() {
    command -v slurmctld >/dev/null && command -v slurmd >/dev/null && command -v srun >/dev/null && return
    local as_root=()
    [ "$(id -u)" = 0 ] || as_root=(sudo)
    "${as_root[@]}" apt-get update -q
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -q -y --no-install-recommends \
        slurmctld slurmd slurm-client munge
}

free_ports() {
    python3 -c '
import socket
sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(3)]
print(*(one.getsockname()[1] for one in sockets))'
}

start() {
    local dir=$1 controller near far
    read -r controller near far <<<"$(free_ports)"
    mkdir -p "$dir"/{state,spool-near,spool-far}
    (umask 077 && head -c 1024 /dev/urandom >"$dir/munge.key")
    cat >"$SLURM_CONF" <<CONF
ClusterName=loopback
SlurmctldHost=$(hostname -s)(127.0.0.1)
SlurmctldPort=$controller
SlurmUser=$(id -un)
SlurmdUser=$(id -un)
AuthInfo=socket=$dir/munge.socket
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SlurmdParameters=config_overrides
ReturnToService=2
StateSaveLocation=$dir/state
SlurmctldPidFile=$dir/slurmctld.pid
SlurmctldLogFile=$dir/slurmctld.log
SlurmdSpoolDir=$dir/spool-%n
SlurmdPidFile=$dir/slurmd-%n.pid
SlurmdLogFile=$dir/slurmd-%n.log
NodeName=near NodeAddr=127.0.0.1 Port=$near CPUs=$(nproc)
NodeName=far NodeAddr=127.0.0.1 Port=$far CPUs=$(nproc)
PartitionName=all Nodes=near,far Default=YES State=UP
CONF
    munged --force --socket="$dir/munge.socket" --key-file="$dir/munge.key" --pid-file="$dir/munged.pid" \
        --log-file="$dir/munged.log" --seed-file="$dir/munge.seed" 2>>"$dir/munged.err"
    slurmctld -c
    slurmd -N near
    slurmd -N far
    for _ in $(seq 60); do
        [ "$(sinfo --noheader --states=idle --format=%D 2>/dev/null)" = 2 ] && return
        sleep 0.5
    done
    tail "$dir"/*.log >&2
    stop "$dir"
    return 1
}

stop() {
    local file
    for file in "$1"/{slurmd-near,slurmd-far,slurmctld,munged}.pid; do
        [ ! -s "$file" ] || kill "$(cat "$file")" 2>/dev/null || true
    done
}

case "${1:-}" in
install) install_packages ;;
start | stop)
    dir=$(realpath -m "${2:?give a folder}")
    # Without this, Slurm's clients search DNS for a controller.
    export SLURM_CONF=$dir/slurm.conf
    "$1" "$dir"
    ;;
*) sed -n '2,5s/^# //p' "$0" >&2 && exit 2 ;;
esac
