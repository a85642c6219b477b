"""Making sure that all ranks describe one network. If they did not, results would be wrong without a sign."""

from neurode.spiking.engine.group import Group
from neurode.spiking.engine.pathway import Pathway
from neurode.spiking.engine.plan import Plan
from neurode.spiking.engine.recording import Log, SpikeLog, StateLog


def agree_on_structure(plan: Plan) -> None:
    """All that cannot change while a program exists. Synapses are compared as they are made."""
    plan.ranks.agree([_population(group) for group in plan.groups], "their populations or input")
    plan.ranks.agree([_projection(pathway) for pathway in plan.pathways], "their projections")
    plan.ranks.agree([_recorder(log, plan) for log in plan.logs], "what they record")


def agree_on_state(plan: Plan) -> None:
    values = [sorted(group.values.items()) for group in plan.groups]
    starts = [log.tape.since for log in plan.logs]
    plan.ranks.agree((values, starts), "their neurons' values, or in which recorders they cleared")


def _population(group: Group) -> object:
    model = group.model
    return group.name, group.size, model.equations, model.texts, model.method, group.drives, group.replay


def _projection(pathway: Pathway) -> object:
    if not (learning := pathway.learning):
        return pathway.variable
    modulator = learning.modulator and (learning.modulator.group.name, *learning.modulator[1:])
    return pathway.variable, learning.model.equations, learning.model.statements, learning.active, modulator


def _recorder(log: Log, plan: Plan) -> object:
    if isinstance(log, SpikeLog):
        return log.group.name, log.neurons
    if isinstance(log, StateLog):
        return log.group.name, log.neurons, log.variable, log.every
    return plan.pathways.index(log.pathway), log.places, log.variable, log.every
