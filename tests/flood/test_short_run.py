import pytest

from statecast_models.serving import folder
from tests.flood.run import run
from tests.support.models import random_model
from tests.support.processes import WorkerProcess


@pytest.mark.timeout(900)
@pytest.mark.parametrize(("client", "format"), [("kafka-python", "json"), ("librdkafka", "influx")])
def test_every_reading_of_a_flood_is_accounted_for(kafka, tmp_path, client, format):
    folder.save(random_model(), tmp_path / "model")
    report = run(kafka, tmp_path, WorkerProcess, client, format, 4_000)
    assert not report.faults, str(report)
    assert all(report.counts[what] for what in ("forecasts", "skipped, earlier", "dead letters, too_large")), report
