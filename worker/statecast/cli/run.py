"""`statecast run`."""

from statecast.cli.options import ConfigFile
from statecast.logs import configure_logging
from statecast.terminal import stop_event


def run(config: ConfigFile) -> None:
    """Run the worker until SIGTERM or Ctrl-C."""
    from statecast.config import load_config

    stop = stop_event()
    settings = load_config(config)
    from statecast.formats import check_formats

    check_formats(settings)
    from statecast.runtime.start import run_worker

    configure_logging()
    run_worker(settings, stop)
