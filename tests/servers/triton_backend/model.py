"""Stands in for NVIDIA's C++ PyTorch backend, which the pip-installable server lacks.

It loads an unchanged `model.pt`, and maps inputs and outputs by the same naming rules.
"""

import json
import time
from pathlib import Path

import torch
import triton_python_backend_utils as triton

SLOW = Path(__file__).with_name("slow")


class TritonPythonModel:
    def initialize(self, args):
        torch.set_num_threads(1)
        self.module = torch.jit.load(Path(triton.get_model_dir()) / "model.pt")
        config = json.loads(args["model_config"])
        self.inputs = [tensor["name"] for tensor in config["input"]]
        self.outputs = [tensor["name"] for tensor in config["output"]]

    def execute(self, requests):
        if SLOW.exists():
            time.sleep(5)
        return [self.answer(request) for request in requests]

    def answer(self, request):
        arrays = {n: triton.get_input_tensor_by_name(request, n).as_numpy() for n in self.inputs}
        try:
            with torch.inference_mode(), torch.jit.optimized_execution(False):
                results = self.module(**{name: torch.tensor(a) for name, a in arrays.items()})
        except (RuntimeError, IndexError) as error:
            return triton.InferenceResponse(error=triton.TritonError(str(error).splitlines()[-1]))
        return triton.InferenceResponse(
            [triton.Tensor(n, results[int(n.split("__")[1])].numpy()) for n in self.outputs]
        )
