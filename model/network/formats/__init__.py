"""From a file to a network. Each format has a folder."""

from importlib import import_module
from os import PathLike

from ...arguments import file_path, wrong_type
from ...errors import InputError
from ..graph import Network
from .tflite import TfliteNetwork
from .tflite.c_array import bytes_of_c_array, looks_like_c

MAX_FILE_BYTES = 1 << 31
_HEAD_BYTES = 1 << 16
_C_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".h", ".hh", ".hpp", ".inc", ".ino")
# What else people hold their models in, by the way in which the file starts.
_OTHER_FILES = {
    b"version https://git-lfs": "a Git LFS pointer: fetch the model itself with `git lfs pull`",
    b"PK\x03\x04": "a zip archive, as .pt and .keras files are: export it to .tflite or .onnx",
    b"\x89HDF": "an HDF5 file, as Keras writes: convert it to .tflite",
    b"\x1f\x8b": "compressed with gzip: unpack it",
    b"\x93NUMPY": "a NumPy array",
    b"GGUF": "a GGUF file",
}


def load_network(path: PathLike[str] | str, *, whole_loops: bool = False) -> Network:
    """A .tflite file, the same as a C array, or an .onnx file. `Plan` says whether it can run.

    With `whole_loops`, each branch, loop and LSTM is one step of the runtime's, for compiling.
    """
    path = file_path("path", path)
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path} is larger than the limit of 2 GiB")
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
            if not _is_tflite(head) and (what := _other_file(head)):
                raise InputError(f"{path.name} is not a .tflite file or an .onnx file, but {what}")
            if path.suffix.lower() == ".onnx" and not _is_tflite(head):
                network: Network = import_module(".onnx", __name__).read_onnx(path, whole_loops)
                return network
            source = looks_like_c(head) and (b"0x" in head or path.suffix.lower() in _C_SUFFIXES)
            contents = head + file.read() if _is_tflite(head) or source else head
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from error
    return parse_network(contents, path.name)


def parse_network(contents: bytes, name: str = "the network") -> Network:
    """As `load_network`, from the bytes of a .tflite file or of its C array."""
    if not isinstance(contents, bytes | bytearray | memoryview):
        raise wrong_type("contents", contents, "bytes")
    contents = bytes(contents)
    if not _is_tflite(contents) and looks_like_c(contents[:_HEAD_BYTES]):
        contents = bytes_of_c_array(contents, name)
    if not _is_tflite(contents):
        raise InputError(
            f"{name} is not a .tflite file: it does not carry the mark TFL3. "
            "The name of an ONNX file must end in .onnx"
        )
    return TfliteNetwork(contents, name)


def as_network(given: object) -> Network:
    """A network as it is, or from its path or its bytes."""
    if isinstance(given, Network):
        return given
    if isinstance(given, str | PathLike):
        return load_network(given)
    if isinstance(given, bytes | bytearray):
        return parse_network(bytes(given))
    raise wrong_type("network", given, "a path, or a network from load_network")


def _is_tflite(head: bytes) -> bool:
    return head[4:8] == b"TFL3"


def _other_file(head: bytes) -> str | None:
    found = (what for start, what in _OTHER_FILES.items() if head.startswith(start))
    return next(found, None) if head else "empty"
