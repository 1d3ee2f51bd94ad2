"""A real control plane with no node, and the little of a kubelet that starts one of its pods' containers."""

import base64
import secrets
import ssl
from contextlib import ExitStack, contextmanager

import httpx2
import yaml

from statecast.broker.ports import free_port
from tests.deploy import container
from tests.deploy.tools import CHART, run, serving, tool


class ControlPlane:
    def __init__(self, client, kubeconfig, controllers):
        self.client, self._kubeconfig, self._controllers = client, kubeconfig, controllers

    def get(self, path):
        response = self.client.get(path)
        return None if response.status_code == 404 else response.raise_for_status().json()

    def create(self, path, **content):
        self.client.post(path, json=content).raise_for_status()

    def restricted_namespace(self, name):
        labels = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}
        self.create("/api/v1/namespaces", metadata={"name": name, "labels": labels})
        return name

    def install(self, namespace, values, *arguments):
        options = ("--kubeconfig", self._kubeconfig, "-n", namespace, *arguments, "-f", "-")
        run("helm", "upgrade", "--install", "statecast", CHART, *options, input=yaml.safe_dump(values))

    def wait_for(self, path, condition=bool):
        def found():
            return (one := self.get(path)) and condition(one) and one

        return self._controllers.wait_until(found, 90)

    def pod(self, namespace, number=0):
        """It exists once the StatefulSet's controller has made it, and the API server has admitted it."""
        return self.wait_for(f"/api/v1/namespaces/{namespace}/pods/statecast-{number}")


@contextmanager
def control_plane(directory):
    programs = {name: tool(name) for name in ("etcd", "kube-apiserver", "kube-controller-manager")}
    store, peer, port, token = f"http://127.0.0.1:{free_port()}", free_port(), free_port(), secrets.token_hex()
    key, certificate, kubeconfig = directory / "key.pem", directory / "certificate.pem", directory / "kubeconfig"
    names = ("-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1")
    run("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", key, "-out", certificate, *names)
    (directory / "tokens").write_text(f"{token},admin,1,system:masters\n")
    address = f"https://127.0.0.1:{port}"
    access = {
        "clusters": [{"name": "test", "cluster": {"server": address, "certificate-authority": str(certificate)}}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    kubeconfig.touch(0o600)
    kubeconfig.write_text(yaml.safe_dump(access))

    with ExitStack() as stack:

        def start(name, **flags):
            line = [programs[name], *(f"--{flag.replace('_', '-')}={value}" for flag, value in flags.items())]
            return stack.enter_context(serving(line, directory / f"{name}.log"))

        start(
            "etcd",
            data_dir=directory / "etcd",
            listen_client_urls=store,
            advertise_client_urls=store,
            listen_peer_urls=f"http://127.0.0.1:{peer}",
        )
        server = start(
            "kube-apiserver",
            etcd_servers=store,
            bind_address="127.0.0.1",
            advertise_address="127.0.0.1",
            endpoint_reconciler_type="none",
            secure_port=port,
            tls_cert_file=certificate,
            tls_private_key_file=key,
            token_auth_file=directory / "tokens",
            authorization_mode="RBAC",
            service_account_issuer=address,
            service_account_key_file=key,
            service_account_signing_key_file=key,
            service_cluster_ip_range="10.0.0.0/24",
        )
        trust, login = ssl.create_default_context(cafile=certificate), {"Authorization": f"Bearer {token}"}
        client = httpx2.Client(base_url=address, verify=trust, headers=login, trust_env=False, timeout=60)
        stack.enter_context(client)

        def is_ready():
            try:
                return client.get("/readyz").is_success
            except httpx2.TransportError:
                return False

        server.wait_until(is_ready)
        controllers = start(
            "kube-controller-manager",
            kubeconfig=kubeconfig,
            controllers="statefulset,disruption,deployment,replicaset",
            leader_elect="false",
            secure_port=0,
        )
        yield ControlPlane(client, kubeconfig, controllers)


def volumes_of(plane, pod, directory, claims):
    """A folder for each volume. `claims` has those of persistent ones."""
    base, folders = f"/api/v1/namespaces/{pod['metadata']['namespace']}", {}
    for volume in pod["spec"]["volumes"]:
        files = {}
        match volume:
            case {"persistentVolumeClaim": {"claimName": name}}:
                folders[volume["name"]] = claims[name]
                continue
            case {"configMap": {"name": name}}:
                files = plane.get(f"{base}/configmaps/{name}")["data"]
            case {"secret": {"secretName": name}}:
                files = _secret(plane, base, name)
            case _:
                assert "emptyDir" in volume
        folders[volume["name"]] = folder = container.folder(directory / f"volume-{volume['name']}")
        for name, text in files.items():
            (folder / name).write_text(text)
    return folders


def command_of(plane, pod, spec, volumes, program=None, files=None):
    """Starts the container `spec`. `program` and `files` are what its image holds, if that is not ours."""
    assert spec["securityContext"]["readOnlyRootFilesystem"]
    environment = {}
    for source in spec.get("envFrom", ()):
        environment |= _secret(plane, f"/api/v1/namespaces/{pod['metadata']['namespace']}", source["secretRef"]["name"])
    for variable in spec.get("env", ()):
        match variable:
            case {"valueFrom": {"fieldRef": {"fieldPath": path}}}:
                environment[variable["name"]] = pod["metadata"][path.removeprefix("metadata.")]
            case _:
                environment[variable["name"]] = variable["value"]
    mounts = {one["mountPath"]: (volumes[one["name"]], one.get("readOnly")) for one in spec["volumeMounts"]}
    mounts |= {inside: (outside, True) for inside, outside in (files or {}).items()}
    user = [pod["spec"]["securityContext"][key] for key in ("runAsUser", "runAsGroup")]
    return container.command(mounts, environment, spec.get("command"), spec.get("args"), user, program)


def _secret(plane, base, name):
    return {key: base64.b64decode(text).decode() for key, text in plane.get(f"{base}/secrets/{name}")["data"].items()}
