"""Steps that TFLite Micro, or LiteRT with its reference kernels, computes."""

import os
import re
import sys
import tempfile
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import import_module
from types import ModuleType
from typing import ClassVar

import numpy as np

from ....arrays import Array
from ....errors import InputError
from ...graph import ProfileError
from ...operators import RuntimeStep

_LAST_LEGACY_DAY = "20261012"
_standard_error = threading.Lock()


class Interpreter(ABC):
    """A runtime that has loaded a file."""

    name: ClassVar[str]
    package: ClassVar[str]
    otherwise: ClassVar[str] = ""
    interpreter_module: ClassVar[str]
    schema_module: ClassVar[str]

    @abstractmethod
    def __init__(self, file: bytes, outputs: int, tensor_bytes: int) -> None: ...

    @abstractmethod
    def invoke(self, operands: Sequence[Array]) -> list[Array]: ...

    @classmethod
    def caveat(cls, profile: str) -> str:
        """A sentence, if the installed runtime is not of the age that the profile follows."""
        return ""

    @classmethod
    def module(cls, name: str) -> ModuleType:
        try:
            return import_module(name)
        except ImportError as error:
            raise InputError(
                f"qmac leaves this operator to the runtime {cls.name}, which is not installed. "
                f"Install it with: pip install {cls.package}{cls.otherwise}"
            ) from error


class TfliteMicro(Interpreter):
    name = package = "tflite-micro"
    otherwise = " (on Linux; elsewhere, install ai-edge-litert and take the profile litert)"
    interpreter_module = "tflite_micro.python.tflite_micro.runtime"
    schema_module = "tflite_micro.tensorflow.lite.micro.python.schema_py_generated"

    def __init__(self, file: bytes, outputs: int, tensor_bytes: int) -> None:
        arena = (1 << 20) + 16 * tensor_bytes  # kernels want scratch space, too
        runtime = self.module(self.interpreter_module)
        self._own, self._outputs = runtime.Interpreter.from_bytes(file, arena_size=arena), outputs

    @classmethod
    def caveat(cls, profile: str) -> str:
        installed = cls.module("tflite_micro").__version__
        built = re.search(r"dev(\d{8})", installed)
        if not built or (built[1] <= _LAST_LEGACY_DAY) == (profile == "tflite-legacy"):
            return ""
        age = "newer" if profile == "tflite-legacy" else "older"
        return (
            f"The layers left to the runtime ran in tflite-micro {installed}, which is {age} than "
            f"the profile {profile} and may round them in another way."
        )

    def invoke(self, operands: Sequence[Array]) -> list[Array]:
        for position, values in enumerate(operands):
            self._own.set_input(np.array(values, order="C"), position)
        if self._own.invoke():
            raise RuntimeError("it failed")
        return [np.array(self._own.get_output(position)) for position in range(self._outputs)]


class Litert(Interpreter):
    name, package = "litert", "ai-edge-litert"
    interpreter_module = "ai_edge_litert.interpreter"
    schema_module = "ai_edge_litert.schema_py_generated"

    def __init__(self, file: bytes, outputs: int, tensor_bytes: int) -> None:
        runtime = self.module(self.interpreter_module)
        self._own = own = runtime.Interpreter(
            model_content=file,
            experimental_op_resolver_type=runtime.OpResolverType.BUILTIN_REF,
            num_threads=1,
        )
        own.allocate_tensors()
        self._shapes = {t["index"]: tuple(t["shape"]) for t in own.get_input_details()}
        self._outputs = [t["index"] for t in own.get_output_details()]

    def invoke(self, operands: Sequence[Array]) -> list[Array]:
        shapes = {index: x.shape for index, x in zip(self._shapes, operands, strict=True)}
        if shapes != self._shapes:
            for index, shape in shapes.items():
                self._own.resize_tensor_input(index, np.array(shape, np.int32))
            self._own.allocate_tensors()
            self._shapes = shapes
        for index, values in zip(shapes, operands, strict=True):
            self._own.set_tensor(index, np.array(values, order="C"))
        self._own.invoke()
        return [np.asarray(self._own.get_tensor(index)) for index in self._outputs]


@dataclass(eq=False, kw_only=True)
class InterpretedStep(RuntimeStep):
    interpreter: type[Interpreter]
    file: bytes = field(repr=False)
    outputs: int
    tensor_bytes: int
    reason: str = ""
    caveat: str = ""
    has_macs: bool = False
    stateful: bool = False
    shapes: list[tuple[int, ...]] | None = None
    """Those of the outputs, if later operators count on them."""
    _loaded: Interpreter | None = None

    def __post_init__(self) -> None:
        self.runtime = self.interpreter.name

    def load(self) -> Interpreter:
        if self._loaded is None:
            with self._refusals():
                self._loaded = self.interpreter(self.file, self.outputs, self.tensor_bytes)
        return self._loaded

    def run(self, *operands: Array) -> list[Array]:
        interpreter = self.load()
        with self._refusals():
            results = interpreter.invoke(operands)
        if self.shapes not in (None, shapes := [y.shape for y in results]):
            raise InputError(f"it gives shapes {shapes}, where the file leads to {self.shapes}")
        return results

    def reset(self) -> None:
        if self.stateful:
            self._loaded = None

    @contextmanager
    def _refusals(self) -> Iterator[None]:
        """The runtimes write their reasons to standard error, from C."""
        sys.stderr.flush()
        with _standard_error, tempfile.TemporaryFile() as log:
            saved = os.dup(2)
            os.dup2(log.fileno(), 2)
            try:
                yield
            except (RuntimeError, ValueError) as error:
                log.seek(0)
                said = " ".join((log.read(400).decode(errors="replace") or str(error)).split())
                raise ProfileError(f"{self.runtime} cannot run it: {said[:400]}") from error
            finally:
                os.dup2(saved, 2)
                os.close(saved)
