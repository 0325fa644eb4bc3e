"""What is kept about a bundle from pass to pass. Each feature owns its part, and losing any of it costs only reads."""

from dataclasses import dataclass, field

from provisioner.reconcile.checks.chart_rules import RuleState
from provisioner.reconcile.checks.drift import DriftState
from provisioner.reconcile.checks.gates import GateState
from provisioner.reconcile.checks.health import HealthState
from provisioner.reconcile.checks.rounds import Rounds
from provisioner.reconcile.checks.warnings import WarningState
from provisioner.reconcile.finalizer import FinalizerState
from provisioner.reconcile.order import OrderState
from provisioner.reconcile.recovery import RecoveryState
from provisioner.reconcile.release.adoption.rukpak import RukpakState
from provisioner.reconcile.release.approval import ApprovalState
from provisioner.reconcile.release.desired import Resolver
from provisioner.reconcile.release.execute import Executor
from provisioner.reconcile.release.leftovers import LeftoverState
from provisioner.reconcile.release.values_watch import ValuesWatch
from provisioner.reconcile.retry import RetryState
from provisioner.reconcile.trigger import TriggerState


@dataclass(frozen=True)
class BundleState:
    source: Resolver
    values_watch: ValuesWatch
    executor: Executor
    order: OrderState
    retry: RetryState
    drift: DriftState
    health: HealthState
    gates: GateState
    warnings: WarningState
    rules: RuleState
    rounds: Rounds
    approval: ApprovalState
    trigger: TriggerState = field(default_factory=TriggerState)
    finalizer: FinalizerState = field(default_factory=FinalizerState)
    recovery: RecoveryState = field(default_factory=RecoveryState)
    rukpak: RukpakState = field(default_factory=RukpakState)
    leftovers: LeftoverState = field(default_factory=LeftoverState)

    def stop_watching(self) -> None:
        self.stop_checking()
        self.rules.stop()

    def stop_checking(self) -> None:
        """A deletion still follows the chart's rules."""
        self.values_watch.stop()
        self.health.stop()
        self.gates.stop()
        self.warnings.stop()
