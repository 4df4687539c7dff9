"""The ways to advance a stack. Each stepper is one file and one entry of `STEPPERS`."""

from regmodels.training.stack import Stack
from regmodels.training.steppers.autograd import AutogradStepper
from regmodels.training.steppers.base import Stepper
from regmodels.training.steppers.captured import CapturedStepper
from regmodels.training.steppers.compiled import CompiledStepper
from regmodels.training.steppers.manual import ManualStepper

# The fastest comes first. The last supports every stack, and the others are tested against it.
STEPPERS: tuple[type[Stepper], ...] = (
    CapturedStepper,
    CompiledStepper,
    ManualStepper,
    AutogradStepper,
)


def stepper_for(stack: Stack) -> Stepper:
    return next(stepper for stepper in STEPPERS if stepper.supports(stack))(stack)
