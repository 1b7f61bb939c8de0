"""NVIDIA's Triton server, from the `nvidia-pytriton` wheel that `make install` sets up."""

import contextlib
import os
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
from tritonclient.grpc import service_pb2_grpc

from tests.servers.waiting import wait_for
from tidegate.demo.servers import free_port

ENVIRONMENT = Path(__file__).parents[2] / ".venv-triton"
PYTHON = next(ENVIRONMENT.glob("lib/python3*"), ENVIRONMENT / "absent")
PACKAGES = PYTHON / "site-packages"
WHEEL = PACKAGES / "pytriton/tritonserver"
CAUSE = "RuntimeError: CUDA error: an illegal memory access was encountered"


@contextlib.contextmanager
def broken_replica(status=grpc.StatusCode.INTERNAL):
    """The address of a server that fails every request with a traceback, as a faulty GPU's does."""
    frames = '  File "code/__torch__/cascade.py", line 12, in forward\n' * 30

    class Broken(service_pb2_grpc.GRPCInferenceServiceServicer):
        def ModelInfer(self, _, context):
            context.abort(status, f"PyTorch execute failure:\n{frames}{CAUSE}\n")

    server = grpc.server(ThreadPoolExecutor(2))
    service_pb2_grpc.add_GRPCInferenceServiceServicer_to_server(Broken(), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        yield f"127.0.0.1:{port}"
    finally:
        server.stop(0).wait()


class Triton:
    def __init__(self, repository, folder, *options):
        self.repository, self.folder, self.options = repository, Path(folder), options
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.process = None
        backends = self.folder / "backends"
        self.slow = backends / "pytorch/slow"
        """While this file exists, each answer takes five seconds."""
        shutil.copytree(WHEEL / "backends/python", backends / "python")
        stubs = WHEEL / "python_backend_stubs" / PYTHON.name.removeprefix("python")
        shutil.copy(stubs / "triton_python_backend_stub", backends / "python")
        shutil.copytree(Path(__file__).with_name("triton_backend"), backends / "pytorch")

    def start(self, repository=None):
        libraries = [
            PACKAGES / "nvidia_pytriton.libs",
            (ENVIRONMENT / "bin/python").resolve().parents[1] / "lib",
        ]
        log = self.folder / "triton.log"
        self._shared_memory = f"tidegate_{os.getpid()}_{self.port}_"
        with log.open("wb") as output:
            self.process = subprocess.Popen(
                [
                    WHEEL / "bin/tritonserver",
                    f"--model-repository={repository or self.repository}",
                    f"--backend-directory={self.folder / 'backends'}",
                    f"--backend-config=python,shm-region-prefix-name={self._shared_memory}",
                    "--disable-auto-complete-config",
                    "--allow-http=false",
                    "--allow-metrics=false",
                    "--grpc-address=127.0.0.1",
                    f"--grpc-port={self.port}",
                    *self.options,
                ],
                env={
                    "PATH": f"{ENVIRONMENT / 'bin'}:{os.defpath}",
                    "LD_LIBRARY_PATH": ":".join(map(str, libraries)),
                },
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        wait_for(lambda: "Started GRPC" in log.read_text() or self.process.poll() is not None, 120)
        assert self.process.poll() is None, log.read_text()[-3000:]
        return self

    def send(self, number):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)

    def kill(self):
        if self.process:
            self.send(signal.SIGKILL)
            self.process.wait()
            self.process = None
            for region in Path("/dev/shm").glob(f"{self._shared_memory}*"):
                region.unlink(missing_ok=True)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()
