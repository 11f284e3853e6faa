"""`egressgate init`."""

from gateway.cli.common import AsJson, Config, say, say_json
from gateway.errors import Failure


def init(as_json: AsJson = False, config: Config = None) -> None:
    """Write a settings file to start from. It means the same as the defaults."""
    from importlib import resources

    from gateway.files import make_private_folder, write_private
    from gateway.settings.load import find_settings_file, usual_settings_file

    path = find_settings_file(config) or usual_settings_file()
    starter = resources.files("gateway.settings").joinpath("starter.toml").read_bytes()
    make_private_folder(path.parent)
    try:
        write_private(path, starter, replace=False)
    except FileExistsError:
        raise Failure(f"{path} exists, and was left as it is") from None
    if as_json:
        say_json({"path": str(path)})
    else:
        say(f"Wrote {path}.")
