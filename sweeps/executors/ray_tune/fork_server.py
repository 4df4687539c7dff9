"""One process imports what a local worker needs, while the driver plans. Workers are its forks.

Each worker would otherwise spend seconds and hundreds of megabytes on the same imports. As a
script, with only the standard library, this file is either end:

- `fork_server.py serve SOCKET MODULE...` imports the modules, and forks for each connection, until
  its standard input closes. The forks then end too;
- `fork_server.py SOCKET SCRIPT ARGUMENT...` is what Ray starts in place of `SCRIPT ARGUMENT...`. It
  passes on its arguments, variables and output streams, and lives as long as the fork does.
"""

import gc
import importlib
import json
import os
import runpy
import select
import signal
import socket
import sys
import threading


def serve(path: str, *modules: str) -> None:
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(path)
        server.listen(1024)
        print(flush=True)  # It tells the driver that connections will queue from now on.
        gc.disable()
        for module in modules:
            importlib.import_module(module)
        gc.freeze()  # A fork's collector would otherwise copy every page that it scans.
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        while sys.stdin not in select.select([server, sys.stdin], [], [])[0]:
            with server.accept()[0] as connection:
                if os.fork() == 0:
                    server.close()
                    _become_worker(connection)
                    return


def _become_worker(connection: socket.socket) -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    os.setpgid(0, 0)  # Ray ends a worker's whole group.
    gc.enable()
    gc.set_threshold(200_000)  # As in `collect_rarely`.
    driver = os.dup(0)
    for number, stream in enumerate(socket.recv_fds(connection, 1, 3)[1]):
        os.dup2(stream, number)
        os.close(stream)
    sys.argv, variables = json.loads(connection.makefile().readline())
    os.environ.clear()
    os.environ.update(variables)

    def end_with_stand_in_or_driver() -> None:
        select.select([connection.fileno(), driver], [], [])
        os.killpg(0, signal.SIGKILL)

    threading.Thread(target=end_with_stand_in_or_driver, daemon=True).start()
    # This flag is for the script that Ray would have started, which only runs the next one.
    sys.argv = [word for word in sys.argv if not word.startswith("--language=")]
    runpy.run_path(sys.argv[0], run_name="__main__")


def stand_in(path: str, *command: str) -> None:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(path)
        socket.send_fds(connection, [b" "], [0, 1, 2])
        connection.sendall(json.dumps([command, dict(os.environ)]).encode() + b"\n")
        connection.recv(1)


if __name__ == "__main__":
    if sys.argv[1] == "serve":
        serve(*sys.argv[2:])
    else:
        stand_in(*sys.argv[1:])
