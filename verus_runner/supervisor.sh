# Runs commands for shell.py, on the host or as a container's first process. $1 is the scratch directory.
# Reads "run ID" and "kill ID", and replies "ID STATUS". When its input closes, for any reason, it kills every command.
set -m # each command gets its own process group
umask 0 # the scratch directory is private, and its owner must be able to remove what a container's user wrote
ulimit -c 0
trap '' PIPE
echo ready
exec 2>/dev/null
while read -r request task_id; do
    if [ "$request" = run ]; then
        {
            set +m
            (trap - PIPE && . "$1/in/$task_id/command")
            echo "$task_id $?"
            kill -KILL 0
        } </dev/null &
        groups[task_id]=$!
    else
        # Only a running job: the id of a process group that has exited may have been reused.
        for group in $(jobs -pr); do [ "$group" = "${groups[task_id]}" ] && kill -KILL -- "-$group"; done
    fi
done
for group in $(jobs -pr); do kill -KILL -- "-$group"; done
wait
exit 0
