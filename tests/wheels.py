"""Small packages that no index has."""

import zipfile


def write_wheel(folder, name, version, *needs):
    """Write a wheel with one module, whose `VERSION` is a whole number, and return its path."""
    folder.mkdir(exist_ok=True)
    file = folder / f"{name}-{version}-py3-none-any.whl"
    info = f"{name}-{version}.dist-info"
    metadata = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    metadata += [f"Requires-Dist: {need}" for need in needs]
    with zipfile.ZipFile(file, "w") as files:
        files.writestr(f"{name}.py", f"VERSION = {version}")
        files.writestr(f"{info}/METADATA", "\n".join(metadata))
        files.writestr(
            f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any"
        )
        files.writestr(f"{info}/RECORD", "")
    return file
