"""`statecast serve`."""

from statecast.cli.options import ConfigFile
from statecast.logs import configure_logging
from statecast.terminal import stop_event


def serve(config: ConfigFile) -> None:
    """Show the forecasts on a web page and in a JSON API, and keep the watches."""
    from statecast.config import load_config

    stop = stop_event()
    settings = load_config(config)
    from statecast.serve.start import run_server

    configure_logging()
    run_server(settings, stop)
