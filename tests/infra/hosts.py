"""Hosts on one machine, each with its own network, mounts, processes and name.

Their switch is in a namespace too, and no route leads out. Nothing of this machine's is changed,
and a host ends when its first process does: at the latest, when the tests' process is gone.
"""

import ctypes
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[2]
UNSHARE = ["unshare", "--net", "--mount", "--uts", "--pid", "--fork", "--mount-proc"]
SWITCH_ADDRESS = "10.213.0.1"


def are_allowed():
    if not all(map(shutil.which, ["unshare", "nsenter", "ip"])):
        return False
    trial = "ip link add lan type bridge && ip link add type veth && mount -t tmpfs none /run"
    return subprocess.run([*UNSHARE, "sh", "-c", trial], capture_output=True).returncode == 0


class Host:
    def __init__(self, name, address, variables):
        self.name, self.address, self.started = name, address, []
        self.variables = variables | {"HOME": "/run/home", "TMPDIR": "/run/tmp"}
        self.variables |= {"SPARK_LOCAL_IP": address, "SPARK_LOCAL_HOSTNAME": address}
        programs = ROOT, sys.prefix, sys.base_prefix
        own = ["/run", "/dev/shm"]
        own += ["/tmp"] * (not any(Path(one).resolve().is_relative_to("/tmp") for one in programs))
        script = [f"mount -t tmpfs none {folder}" for folder in own]
        script += [
            f"hostname {name}; mkdir /run/home /run/tmp; ip link set lo up",
            # As on Debian, the host's name leads to loopback.
            f"printf '127.0.0.1 localhost\\n127.0.1.1 {name}\\n' >/run/hosts",
            "mount --bind /run/hosts /etc/hosts",
            "echo '{}' >/run/home/ray_bootstrap_config.yaml",  # Or Ray looks for a cloud.
            "echo ready; read -r _ || true",  # A shell, since the first process must reap orphans.
        ]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.holder = subprocess.Popen([*UNSHARE, "bash", "-ec", "\n".join(script)], **pipes)
        assert self.holder.stdout.readline() == b"ready\n"
        (self.first,) = psutil.Process(self.holder.pid).children()

    def start(self, command, log, **variables):
        enter = ["nsenter", f"--target={self.first.pid}", "--net", "--mount", "--uts", "--pid"]
        with open(log, "ab") as output:
            process = subprocess.Popen(
                [*enter, "bash", "-ec", f'cd "$0"\n{command}', ROOT],
                env=self.variables | variables,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        self.started.append(process)
        return process

    def configure(self, command):
        assert self.start(command, os.devnull).wait() == 0, command

    def file(self, path):
        return Path(f"/proc/{self.first.pid}/root{path}")

    @contextmanager
    def entered(self):
        """A socket made within the block is on this host's network, and stays there."""
        setns = ctypes.CDLL(None).setns  # Python has its own from 3.12.
        with (
            open("/proc/thread-self/ns/net") as own,
            open(f"/proc/{self.first.pid}/ns/net") as ours,
        ):
            assert setns(ours.fileno(), 0) == 0
            try:
                yield
            finally:
                assert setns(own.fileno(), 0) == 0

    def destroy(self):
        """The kernel kills all its processes, and drops its files and its link."""
        if self.holder.returncode is None:
            self.holder.communicate()
        for process in self.started:
            process.wait()


class Switch(Host):
    def __init__(self, variables):
        super().__init__("switch", SWITCH_ADDRESS, variables)
        self.hosts = []
        self.configure(
            f"ip link add lan type bridge; ip address add {self.address}/24 dev lan\n"
            "ip link set lan address 02:00:00:00:00:01 up"  # Or it changes as hosts come and go.
        )

    def add_host(self):
        number = len(self.hosts) + 2
        host = Host(f"host{number}", f"{SWITCH_ADDRESS[:-1]}{number}", self.variables)
        self.hosts.append(host)
        # From this machine's processes, which alone know the host's first process by that id.
        enter = ["nsenter", f"--target={self.first.pid}", "--net"]
        link = f"ip link add {host.name} type veth peer name eth0 netns {host.first.pid}"
        subprocess.run([*enter, *link.split()], check=True)
        self.configure(f"ip link set {host.name} master lan up")
        host.configure(f"ip address add {host.address}/24 dev eth0; ip link set eth0 up")
        return host

    def cut_off(self, host):
        """Its packets vanish, with no sign to either side."""
        self.configure(f"ip link set {host.name} nomaster")

    def reconnect(self, host):
        self.configure(f"ip link set {host.name} master lan")

    def destroy(self):
        for host in self.hosts:
            host.destroy()
        super().destroy()
