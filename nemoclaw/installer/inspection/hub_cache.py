"""Finds a model's snapshot, repository and revision in the layout of the Hugging Face cache."""

from pathlib import Path

from nemoclaw.installer.inspection.files import invalid, listed, open_file

PREFIX = "models--"


def is_repository(folder: Path) -> bool:
    return folder.name.startswith(PREFIX) and any((folder / name).is_dir() for name in ("snapshots", "blobs"))


def choose_snapshot(repository: Path) -> Path:
    """The only snapshot, or else the one that `main` names."""
    snapshots = {path.name: path for path in sorted(repository.glob("snapshots/*")) if path.is_dir()}
    if not snapshots:
        raise invalid(
            repository, "has no snapshot: nothing was downloaded whole", "Download the model again."
        )
    if len(snapshots) == 1:
        return snapshots.popitem()[1]
    main = _read_ref(repository / "refs/main")
    if main not in snapshots:
        problem = f"has {len(snapshots)} snapshots, and none is main: {listed(list(snapshots))}"
        raise invalid(repository, problem, "Name one of the folders under snapshots.")
    return snapshots[main]


def provenance(path: Path) -> dict[str, object]:
    """The repository and revision of a snapshot or of anything in one; empty elsewhere."""
    for folder in (path, *path.parents):
        repository = folder.parent.parent
        if folder.parent.name == "snapshots" and repository.name.startswith(PREFIX):
            name = repository.name.removeprefix(PREFIX).replace("--", "/")
            return {"repository": name, "revision": folder.name}
    return {}


def _read_ref(ref: Path) -> str:
    if not ref.exists():  # a download by commit leaves no refs
        return ""
    file, _ = open_file(ref)
    with file:
        return file.read(256).decode(errors="replace").strip()
