"""The learned sigmoid policy, as a loop that runs on the phone."""

import shlex
from collections.abc import Mapping

from labagent import policy
from labagent.errors import InputError
from labagent.knob import Value
from labagent_adb.config import Policy
from labagent_adb.found import Domain, Found
from labagent_adb.gates import find_zone
from labagent_adb.link import Link
from labagent_adb.shell import Texts, assign, lines, source


def weight_names(config: Policy | None) -> list[str]:
    groups = () if config is None else policy.GROUPS if config.ddr else policy.GROUPS[:1]
    return [name for group in groups for name in policy.weight_names(group)]


def discover(link: Link, config: Policy, found: Found) -> None:
    if not link.run('echo "$KSH_VERSION"').strip():
        raise InputError("policy: its loop needs mksh, Android's shell; install mksh as the board's sh")
    folders = link.locate(filter(None, (config.cpu, config.ddr)))
    for key, pattern in (("cpu", config.cpu), ("ddr", config.ddr)):
        if pattern and not folders[pattern]:
            raise InputError(f"policy.{key}: {link.missing(pattern)}")
    found.clusters = [_cluster(link, folder) for folder in folders[config.cpu]]
    if config.ddr:
        if len(folders[config.ddr]) > 1:
            raise InputError(f"policy.ddr: it matches {', '.join(folders[config.ddr])}; choose one")
        cores = [core for cluster in found.clusters for core in cluster.cores]
        found.memory = _memory(link, folders[config.ddr][0], cores, found)
    found.zone = find_zone(link, config, "policy") if config.zone else ""
    for name, nodes in found.bound.items():
        for node in set(nodes) & {*takeover(found), *driven(found)}:
            raise InputError(f"set.{name}: the policy writes {node} itself; remove the knob")


def takeover(found: Found) -> Texts:
    return {domain.governor: "userspace" for domain in _domains(found) if domain.governor}


def driven(found: Found) -> list[str]:
    return [domain.node for domain in _domains(found)]


def loop(config: Policy, found: Found, values: Mapping[str, Value]) -> str:
    """A whole mksh script. A weight that the setting leaves out is zero."""
    settings = assign(
        period=f"{config.period:f}",
        clusters=len(found.clusters),
        zone_type=found.zone,
        millidegrees=1000 // config.per_degree,
        cold=policy.COLD_MILLIDEGREES,
        hot=policy.HOT_MILLIDEGREES,
    )
    tables = []
    for index, domain in enumerate(_domains(found)):
        names = policy.weight_names("ddr" if domain is found.memory else "cpu")
        columns: dict[str, list[int] | list[str]] = {
            "nodes": [domain.node],
            "cores": domain.cores,
            "frequencies": domain.frequencies,
            "thresholds": policy.thresholds(len(domain.frequencies)),
            "weights": [policy.fixed(float(values.get(name, 0.0))) for name in names],
        }
        tables += [f"{name}[{index}]={shlex.quote(' '.join(map(str, row)))}" for name, row in columns.items()]
    return lines(settings, *tables, source("governor.sh"))


def _domains(found: Found) -> list[Domain]:
    return [*found.clusters, *([found.memory] if found.memory else [])]


def _cluster(link: Link, folder: str) -> Domain:
    texts = _folder(link, folder, "scaling_available_frequencies", "scaling_available_governors", "related_cpus")
    if "userspace" not in texts.get("scaling_available_governors", "userspace").split():
        raise InputError(f"policy.cpu: {folder} has no userspace governor; build the kernel with it")
    return Domain(
        node=f"{folder}/scaling_setspeed",
        frequencies=_numbers(texts, "scaling_available_frequencies", f"policy.cpu: {folder}"),
        cores=_numbers(texts, "related_cpus", f"policy.cpu: {folder}"),
        governor=f"{folder}/scaling_governor",
    )


def _memory(link: Link, folder: str, cores: list[int], found: Found) -> Domain:
    """Without a userspace governor, the policy sets a floor under the phone's own votes."""
    texts = _folder(link, folder, "available_frequencies", "available_governors", "min_freq", "boost_freq")
    frequencies = _numbers(texts, "available_frequencies", f"policy.ddr: {folder}")
    if "userspace" in texts.get("available_governors", "").split():
        node, governor = f"{folder}/userspace/set_freq", f"{folder}/governor"
        return Domain(node=node, frequencies=frequencies, cores=cores, governor=governor)
    floor = "boost_freq" if "boost_freq" in texts else "min_freq"
    found.stock[f"{folder}/{floor}"] = str(_numbers(texts, floor, f"policy.ddr: {folder}")[0])
    return Domain(node=f"{folder}/{floor}", frequencies=frequencies, cores=cores)


def _folder(link: Link, folder: str, *names: str) -> Texts:
    return {node.rpartition("/")[2]: text for node, text in link.read(f"{folder}/{name}" for name in names).items()}


def _numbers(texts: Texts, name: str, place: str) -> list[int]:
    words = texts.get(name, "").split()
    if not words or not all(word.isdecimal() for word in words):
        raise InputError(f"{place} has no readable {name}; name a cpufreq policy or a devfreq device")
    return sorted(set(map(int, words)))
