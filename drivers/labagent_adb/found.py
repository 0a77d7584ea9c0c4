"""The phone as it was found: all that a restore or an export needs, without the campaign file."""

from pydantic import BaseModel

from labagent_adb.ordering import Pair
from labagent_adb.shell import Texts


class Domain(BaseModel):
    """A clock that the learned policy drives."""

    node: str
    frequencies: list[int]
    cores: list[int]
    governor: str | None = None
    """The node that must say `userspace` first."""


class Found(BaseModel):
    stock: Texts = {}
    """Every node that may be written."""
    unreadable: list[str] = []
    drifting: list[str] = []
    """Nodes that the phone changes by itself at stock, so that reading them back proves nothing."""
    bound: dict[str, list[str]] = {}
    """The nodes of each knob and condition."""
    needs: dict[str, tuple[str, str]] = {}
    """Nodes that exist only while a governor node holds a certain name."""
    pairs: list[Pair] = []
    held: Texts = {}
    """What stays the same in every run, stock runs included."""
    unplugged: Texts = {}
    """What makes the phone run from its battery."""
    ceilings: dict[str, list[int]] = {}
    """For each cluster's scaling_max_freq, the frequencies that it reaches when nothing throttles it."""
    clusters: list[Domain] = []
    memory: Domain | None = None
    zone: str = ""
    post_boot_flag: str | None = None
    restarted_adbd: bool = False
    """Whether labagent made adbd root, which is undone with the rest."""

    def present(self, target: Texts) -> Texts:
        """Without the tunables of governors that `target` does not choose."""
        absent = {node for node, (governor, name) in self.needs.items() if target.get(governor, name) != name}
        return {node: text for node, text in target.items() if node not in absent}

    def dormant(self, target: Texts) -> Texts:
        """The others, which are written only where their folder outlives its governor."""
        present = self.present(target)
        return {
            node: text
            for node, text in target.items()
            if node not in present and not node.endswith("/scaling_setspeed")  # it stays, but refuses
        }
