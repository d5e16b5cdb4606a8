"""Hands a step to the run's warm server. It imports next to nothing, since every rule pays for it."""

import marshal
import os
import socket
import sys

# Named by SLURM job, so that a cluster job on the login node itself stays inside its own limits.
ADDRESS = f".tallyflow/steps{os.environ.get('SLURM_JOB_ID', '')}.sock"
KILLED = 137


def main() -> None:
    with socket.socket(socket.AF_UNIX) as server:
        if server.connect_ex(ADDRESS) == 0:
            socket.send_fds(server, [b"!"], [0, 1, 2])
            server.sendall(marshal.dumps((sys.argv[1:], dict(os.environ))))
            try:
                status = server.recv(1)
            except KeyboardInterrupt:
                os._exit(130)
            if not status:
                print(f"{' '.join(sys.argv[1:3])} was killed, perhaps for memory.", file=sys.stderr)
            os._exit(status[0] if status else KILLED)
    # A cluster node has no server.
    from tallyflow.steps import runner

    os._exit(runner.main(sys.argv[1:]))
