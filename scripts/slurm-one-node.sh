#!/usr/bin/env bash
# Run a command beside a throwaway one-node Slurm cluster:
#
#     scripts/slurm-one-node.sh readoutbench run --rep pixels --task contact --size tiny --executor slurm
#
# Needs root and Debian's slurm-wlm, munge and iproute2. The cluster and the command get their own network
# namespace, whose only interface is loopback, and their own process namespace, so nothing outlives the
# command. The configuration, munge key and state are in a temporary folder; the system's are not touched.
# Exits with the command's status, or with 77 if Slurm cannot start here.
set -euo pipefail
PATH="$PATH:/usr/sbin:/sbin"

cannot_start() {
    echo "Slurm cannot start here: $1" >&2
    exit 77
}

if [[ $# -eq 0 ]]; then
    echo "Usage: $0 COMMAND [ARGUMENT...]" >&2
    exit 2
fi

if [[ $$ -ne 1 || -z ${ONE_NODE_STATE:-} ]]; then
    for program in slurmctld slurmd sbatch munged mungekey unshare ip; do
        command -v "$program" >/dev/null || cannot_start "$program is not installed."
    done
    [[ $EUID -eq 0 ]] || cannot_start "slurmd needs root."
    isolated=(unshare --net --uts --pid --mount-proc --kill-child)
    "${isolated[@]}" true || cannot_start "this system does not allow new namespaces."
    ONE_NODE_STATE=$(mktemp -d)
    export ONE_NODE_STATE
    trap 'rm -rf "$ONE_NODE_STATE"' EXIT
    "${isolated[@]}" bash "$0" "$@"
    exit
fi

state=$ONE_NODE_STATE
ip link set lo up
# Slurm looks addresses up with AI_ADDRCONFIG, which does not count 127.0.0.1 as having IPv4.
ip address add 127.0.0.2/8 dev lo
hostname localhost
chmod 755 "$state"
mkdir "$state/controller" "$state/node"

export SLURM_CONF=$state/slurm.conf
cat >"$SLURM_CONF" <<CONF
ClusterName=one-node
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$state/munge.socket,cred_expire=5
StateSaveLocation=$state/controller
SlurmdSpoolDir=$state/node
SlurmctldPidFile=$state/slurmctld.pid
SlurmdPidFile=$state/slurmd.pid
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
KillWait=1
ReturnToService=2
NodeName=localhost NodeAddr=127.0.0.1 CPUs=$(($(nproc --all) > 2 ? $(nproc --all) : 2)) RealMemory=$(awk '/^MemTotal/ {print int($2 / 1024)}' /proc/meminfo)
PartitionName=main Nodes=localhost Default=YES State=UP
CONF

mungekey --create --keyfile "$state/munge.key"
munged --key-file "$state/munge.key" --socket "$state/munge.socket" --pid-file "$state/munged.pid" \
    --seed-file "$state/munged.seed" --log-file "$state/munged.log" || cannot_start "munged failed."
slurmctld -D >"$state/slurmctld.log" 2>&1 &
slurmd -D >"$state/slurmd.log" 2>&1 &

deadline=$((SECONDS + 60))
until [[ $(sinfo --noheader --format=%t 2>/dev/null) == idle ]]; do
    if ((SECONDS > deadline)); then
        tail "$state"/*.log >&2
        cannot_start "the node did not come up within a minute."
    fi
    sleep 0.2
done

"$@"
