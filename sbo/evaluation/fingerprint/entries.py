"""A fingerprint is a text for each thing that decides the results, under the name by which its user knows it."""

import hashlib
from collections.abc import Mapping

# Starts an entry that is a digest, and so not worth showing.
DIGEST = "#"
# The entry of something that changes as the problem runs, such as a counter or a log. It is never compared.
VOLATILE = "*"
# Starts the entry of a file that is merely named somewhere, and so may be one that the problem writes.
FILE = "file "
# Start the entries that only their user changes.
SOURCES = CODE, SCRIPT, INPUT, TEMPLATE = "code of ", "script ", "input ", "template "
# Starts the entry that says where an output is found.
READING = "way to read "
# Comes before the name of the coarse model that an entry belongs to.
AT = " @ fidelity "


class Entry(str):
    """A digest, with the `text` behind it for showing a change."""

    text: str

    @classmethod
    def of(cls, digest: str, text: str) -> "Entry":
        entry = cls(digest)
        entry.text = text
        return entry


def text_of(entry: str) -> str | None:
    return entry.text if isinstance(entry, Entry) else None


def digest(*parts: str | bytes) -> str:
    hashed = hashlib.sha256()
    for part in parts:
        hashed.update(hashlib.sha256(part.encode(errors="replace") if isinstance(part, str) else part).digest())
    return DIGEST + hashed.hexdigest()[:16]


def joined(first: str, second: str) -> str:
    """One entry for two things of one name, such as a method and the one that it overrides."""
    texts = [text_of(first), text_of(second)]
    return digest(first, second) if None in texts else Entry.of(digest(first, second), "".join(map(str, texts)))


def of_coarse(fingerprint: Mapping[str, str], fidelity: str) -> dict[str, str]:
    """The entries of a coarse model, as they stand beside those of the true one."""
    return {key + f"{AT}{fidelity}" * bool(fidelity): entry for key, entry in fingerprint.items()}


def fidelity_of(key: str) -> str:
    return key.partition(AT)[2]


def thing_of(key: str) -> str:
    """The key without its fidelity."""
    return key.partition(AT)[0]


def settled(before: Mapping[str, str], after: Mapping[str, str], files: bool) -> dict[str, str]:
    """Mark what changed while the problem ran. Ask for `files` only while the user has had no time to edit them."""
    changed = [key for key in {**before, **after} if before.get(key) != after.get(key)]
    own = [key for key in changed if (files if key.startswith(FILE) else not key.startswith(SOURCES))]
    return {**before, **dict.fromkeys(own, VOLATILE)}


def changed(old: Mapping[str, str], new: Mapping[str, str]) -> list[str]:
    """The keys whose entries differ. One that comes or goes does so with a change to whatever names it."""
    return [key for key, was in old.items() if new.get(key, was) != was and VOLATILE not in (was, new[key])]
