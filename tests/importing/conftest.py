from tests.worker.conftest import model, new_pipeline, pipeline  # noqa: F401
