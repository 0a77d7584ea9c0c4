"""The optimizers that ship with labagent, registered as any plugin's would be."""

from labagent.plugins import Catalogue, hookimpl


@hookimpl
def labagent_optimizers() -> Catalogue:
    return {
        "auto": "labagent.optimizers.auto:Auto",
        "bo": "labagent.optimizers.bayes:Joint",
        "cem": "labagent.optimizers.cem:CrossEntropy",
        "grid": "labagent.optimizers.sampling:Grid",
        "ibo": "labagent.optimizers.bayes:Iterative",
        "ibo-restart": "labagent.optimizers.bayes:IterativeRestart",
        "law": "labagent.law.optimizer:LawOptimizer",
        "random": "labagent.optimizers.sampling:Random",
        "sobol": "labagent.optimizers.sampling:Sobol",
    }
