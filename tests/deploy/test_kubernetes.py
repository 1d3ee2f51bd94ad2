"""The chart on a real API server, and its pods' containers as processes."""

import shutil
import socket
from contextlib import closing, suppress

import httpx2
import pytest

from statecast.broker.ports import free_port
from statecast.config import load_config
from statecast_models.serving import folder
from tests.deploy import container
from tests.deploy.kubernetes import command_of, control_plane, volumes_of
from tests.deploy.tools import CHART, ROOT, render, serving, tool
from tests.support.pipeline import Pipeline
from tests.support.threads import Endpoints

MODEL = ROOT / "tests/fixtures/v1/model"


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    tool("helm")
    with control_plane(tmp_path_factory.mktemp("kubernetes")) as plane:
        yield plane


def test_the_default_output_is_admitted_as_restricted_and_a_config_change_replaces_its_pods(plane):
    namespace = plane.restricted_namespace("plain")
    plane.install(namespace, {})
    first = plane.pod(namespace)
    budget = f"/apis/policy/v1/namespaces/{namespace}/poddisruptionbudgets/statecast"
    assert plane.wait_for(budget, lambda one: one["status"]["expectedPods"])["status"]["expectedPods"] == 1

    plane.install(namespace, {"config": {"checkpoint": {"interval": "30s"}}})
    path = f"/apis/apps/v1/namespaces/{namespace}/statefulsets/statecast"
    status = plane.wait_for(path, lambda one: one["status"]["observedGeneration"] == 2)["status"]
    assert status["updateRevision"] != first["metadata"]["labels"]["controller-revision-hash"]


def test_the_gpu_output_is_admitted_as_restricted(plane):
    namespace = plane.restricted_namespace("gpu")
    plane.install(namespace, {"replicaCount": 2}, "-f", CHART / "values-gpu.yaml")
    (worker,) = plane.pod(namespace, 1)["spec"]["containers"]
    assert worker["resources"]["requests"]["nvidia.com/gpu"] == "1"
    assert worker["image"].endswith("-gpu")


def test_the_level_is_enforced(plane):
    namespace = plane.restricted_namespace("lax")
    plane.create(f"/api/v1/namespaces/{namespace}/serviceaccounts", metadata={"name": "statecast"})
    spec = render({"podSecurityContext": {"seccompProfile": None}})["StatefulSet"]["spec"]["template"]["spec"]
    answer = plane.client.post(f"/api/v1/namespaces/{namespace}/pods", json={"metadata": {"name": "a"}, "spec": spec})
    assert answer.status_code == 403
    assert "violates PodSecurity" in answer.text


@pytest.mark.timeout(900)
def test_a_pod_serves_forecasts_as_its_user_on_a_read_only_root(plane, kafka, tmp_path):
    claim, endpoints = container.folder(tmp_path / "claim"), Endpoints()
    page = free_port(besides=[endpoints.port])
    shutil.copytree(MODEL, claim / "model")
    with closing(Pipeline(kafka.bootstrap_servers, tmp_path)) as pipeline:
        config = {
            "kafka": {"bootstrap_servers": kafka.bootstrap_servers, "group_id": pipeline.name},
            "input": {"topic": pipeline.input},
            "output": {"topic": pipeline.config.output.topic},
            "checkpoint": {"interval": "1h"},
            "metrics": {"host": "127.0.0.1", "port": endpoints.port},
            "serve": {"host": "127.0.0.1", "port": page, "token": {"file": "/run/secrets/login/password"}},
            # Never asked, but the worker reads the password's file at its start.
            "schema_registry": {
                "url": "http://127.0.0.1:1",
                "username": "statecast",
                "password": {"file": "/run/secrets/login/password"},
            },
        }
        namespace = plane.restricted_namespace("serving")
        plane.create(
            f"/api/v1/namespaces/{namespace}/secrets", metadata={"name": "login"}, stringData={"password": "x"}
        )
        plane.install(
            namespace,
            {"config": config, "secrets": ["login"], "serve": {"enabled": True, "ingress": {"host": "plant.example"}}},
        )
        pod = plane.pod(namespace)
        (spec,) = pod["spec"]["containers"]
        volumes = volumes_of(plane, pod, tmp_path, {"statecast-model": claim})

        def probe(name):
            request = spec[f"{name}Probe"]["httpGet"]
            assert {port["name"]: port["containerPort"] for port in spec["ports"]}[request["port"]] == endpoints.port
            return endpoints.get(request["path"])[0]

        with serving(command_of(plane, pod, spec, volumes), tmp_path / "worker.log") as worker:
            # With no input topic yet, it must be left running and not counted as ready.
            worker.wait_until(lambda: probe("startup") == 200)
            assert (probe("liveness"), probe("readiness")) == (200, 503)
            sent = pipeline.create_input().feed(5)
            worker.wait_until(lambda: endpoints.metric("forecasts_total") == len(sent))
            worker.wait_until(lambda: probe("readiness") == 200)
            assert probe("liveness") == 200
            assert worker.inner.uids().effective != 0
            assert worker.inner.environ()["STATECAST_KAFKA__INSTANCE_ID"] == "statecast-0"
            assert pipeline.to_replay()
            worker.inner.terminate()
            worker.succeeds()
        assert len(pipeline.published()) == len(sent)
        assert not pipeline.to_replay()
        assert_serve_answers(plane, namespace, tmp_path, page)


def assert_serve_answers(plane, namespace, tmp_path, port):
    """Its pod is admitted, and shows what the worker published to those who have the token."""
    pods = f"/api/v1/namespaces/{namespace}/pods?labelSelector=app.kubernetes.io/name=statecast-serve"
    (pod,) = plane.wait_for(pods, lambda found: found["items"])["items"]
    (spec,) = pod["spec"]["containers"]
    volumes = volumes_of(plane, pod, container.folder(tmp_path / "serve"), {})

    def ask(path, **headers):
        with suppress(httpx2.TransportError):
            return httpx2.get(f"http://127.0.0.1:{port}{path}", headers=headers, trust_env=False, timeout=60)

    with serving(command_of(plane, pod, spec, volumes), tmp_path / "serve.log") as server:
        server.wait_until(lambda: (answer := ask(spec["readinessProbe"]["httpGet"]["path"])) and answer.is_success)
        assert ask("/api/v1/series").status_code == 401
        for host in (f"statecast-serve.{namespace}.svc:{port}", "plant.example"):
            assert ask("/api/v1/series", host=host, authorization="Bearer x").json()["total"] > 0


def test_a_model_arrives_from_an_image(plane, tmp_path):
    namespace = plane.restricted_namespace("image")
    values = {
        "model": {"from": "image", "image": {"reference": "plant-model:7", "path": "/srv/model/"}},
        "cacheClaim": {"resources": {"requests": {"storage": "1Gi"}}},
        "dashboard": {"enabled": True},
    }
    plane.install(namespace, values)
    pod = plane.pod(namespace)
    volumes = volumes_of(plane, pod, tmp_path, {"cache-statecast-0": tmp_path})
    line = command_of(plane, pod, *pod["spec"]["initContainers"], volumes, files={"/srv/model": MODEL})
    with serving(line, tmp_path / "copy.log") as copy:
        copy.succeeds()
    assert_the_worker_finds_the_model(pod, volumes)


def test_a_model_arrives_from_an_object_store(plane, tmp_path):
    shutil.copytree(MODEL, tmp_path / "store/bucket/v7")
    namespace, port = plane.restricted_namespace("store"), free_port()
    login = {"RCLONE_S3_ACCESS_KEY_ID": "reader", "RCLONE_S3_SECRET_ACCESS_KEY": "sesame-1"}
    plane.create(f"/api/v1/namespaces/{namespace}/secrets", metadata={"name": "bucket"}, stringData=login)
    remote = f":s3,provider=Rclone,endpoint='http://127.0.0.1:{port}':bucket/v7"
    plane.install(
        namespace, {"model": {"from": "objectStore", "objectStore": {"remote": remote, "secretName": "bucket"}}}
    )
    pod = plane.pod(namespace)
    volumes = volumes_of(plane, pod, tmp_path, {})

    def listens():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    s3 = [tool("rclone"), "serve", "s3", tmp_path / "store", f"--addr=127.0.0.1:{port}"]
    with serving([*s3, "--auth-key=reader,sesame-1", "--config="], tmp_path / "s3.log") as store:
        store.wait_until(listens)
        line = command_of(plane, pod, *pod["spec"]["initContainers"], volumes, program="rclone")
        with serving(line, tmp_path / "copy.log") as copy:
            copy.succeeds()
    assert_the_worker_finds_the_model(pod, volumes)


def assert_the_worker_finds_the_model(pod, volumes):
    mounts = {one["mountPath"]: volumes[one["name"]] for one in pod["spec"]["containers"][0]["volumeMounts"]}
    path = load_config(mounts["/etc/statecast"] / "statecast.yaml").model.path
    assert folder.load(mounts[str(path)]).fingerprint == folder.load(MODEL).fingerprint
