"""Groups: `g` is the tensors and the store's attributes whose names start with `g/`."""

from collections.abc import Iterable

# The attribute that lists a group's unlimited dimensions. Even empty, it tells a group from a name with a slash.
UNLIMITED_DIMS = "_unlimited_dims"


def folder_of_group(group: str | None) -> str:
    """What its members' names start with: "a/b/" for "/a/b", and "" for the root."""
    parts = [part for part in (group or "").split("/") if part]
    if "." in parts or ".." in parts:
        raise ValueError(f"a group's path cannot have '.' or '..', and this is {group!r}")
    return "".join(f"{part}/" for part in parts)


def folders_above(name: str) -> list[str]:
    """From the root, which is "", down."""
    return ["", *(name[: index + 1] for index, character in enumerate(name) if character == "/")]


def marked_folders(attr_keys: Iterable[str]) -> set[str]:
    return {key.removesuffix(UNLIMITED_DIMS) for key in attr_keys if key.endswith(f"/{UNLIMITED_DIMS}")}


def all_folders(names: Iterable[str], attr_keys: Iterable[str]) -> set[str]:
    return {"", *(folder for name in (*names, *marked_folders(attr_keys)) for folder in folders_above(name))}
