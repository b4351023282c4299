"""The FMU's zip archive. The same model, name and compiler give the same bytes."""

import io
import uuid
import warnings
import zipfile
from importlib.resources import files

from sbo.exchange.c_target import identifier
from sbo.exchange.fmu.compiler import INSTALL, Commands, binaries
from sbo.exchange.fmu.description import as_bytes, model_description
from sbo.exchange.fmu.source import model_source, with_guid
from sbo.surrogate.outline import Outline

# The first one's name opens the archive, and marks it as a file that `sbo export` may replace.
_FIXED_SOURCES = ("sbo_fmi2.h", "sbo_fmi2_types.h")
_UNIX, _READABLE_FILE = 3, 0o100644 << 16


def fmu_archive(outline: Outline, name: str, commands: Commands) -> bytes:
    """`commands` are the compilers of its binaries, by platform."""
    stem = identifier(name)
    description, source = model_description(outline, name, stem), model_source(outline, stem)
    guid = f"{{{uuid.uuid5(uuid.NAMESPACE_OID, source + as_bytes(description).decode())}}}"
    description.set("guid", guid)
    sources = {own: files(__package__).joinpath(own).read_text("ascii").encode() for own in _FIXED_SOURCES}
    sources[f"{stem}.c"] = with_guid(source, guid)
    members = {f"sources/{own}": content for own, content in sources.items()}
    members |= {"modelDescription.xml": as_bytes(description)} | binaries(sources, stem, commands)
    if not commands:
        warnings.warn(
            f"no C compiler was found, so {name}.fmu has its sources but no binary, which most simulators need. "
            f"To add one, run `{INSTALL}`, and export again",
            stacklevel=3,
        )
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, content in members.items():
            member = zipfile.ZipInfo(path)
            member.create_system, member.external_attr = _UNIX, _READABLE_FILE
            archive.writestr(member, content, zipfile.ZIP_DEFLATED, compresslevel=1)
    return buffer.getvalue()
