"""The public surface. A name that is released here stays."""

from aiobr_graph.ledger import Ledger
from aiobr_graph.ledger.run import Run
from aiobr_graph.ledger.validation import validate
from aiobr_graph.model.advice import Assessment, Measurement, Pitfall, Suggestion
from aiobr_graph.model.changes import (
    Erasure,
    Evolution,
    ImportReport,
    LabelSources,
    PassedOver,
    Redaction,
)
from aiobr_graph.model.diffs import Diff, Shift, Side
from aiobr_graph.model.errors import (
    AiobrError,
    ConflictError,
    InvalidDataError,
    LedgerError,
    NotFoundError,
    QueryError,
    QueryLimitError,
    UnreadableError,
    UsageError,
)
from aiobr_graph.model.guards import Fix, Guard, Objection
from aiobr_graph.model.ledgers import Mirrored, Verification, World
from aiobr_graph.model.memories import Observation, Recollection
from aiobr_graph.model.projections import (
    AlignedStep,
    Branch,
    Comparison,
    Decision,
    Diagnosis,
    Forecast,
    LessonSummary,
    Projection,
    RunScore,
    WorldModel,
)
from aiobr_graph.model.queries import NamedQuery, QueryAnswer
from aiobr_graph.model.reports import (
    Claim,
    Event,
    Explanation,
    Figure,
    Mention,
    Report,
    Section,
    Totals,
)
from aiobr_graph.model.runs import (
    Found,
    Message,
    RunRecord,
    RunSummary,
    Step,
    Trajectory,
    Transition,
)
from aiobr_graph.model.settings import Settings
from aiobr_graph.model.skills import (
    Argument,
    Deviation,
    Fact,
    Procedure,
    ProcedureStep,
    Skill,
    SkillGuard,
    StepError,
    Variant,
)
from aiobr_graph.model.usage import Usage
from aiobr_graph.model.validation import Finding, ValidationReport
from aiobr_graph.text.prompts import as_prompt

__all__ = [
    "AiobrError",
    "AlignedStep",
    "Argument",
    "Assessment",
    "Branch",
    "Claim",
    "Comparison",
    "ConflictError",
    "Decision",
    "Deviation",
    "Diagnosis",
    "Diff",
    "Erasure",
    "Event",
    "Evolution",
    "Explanation",
    "Fact",
    "Figure",
    "Finding",
    "Fix",
    "Forecast",
    "Found",
    "Guard",
    "ImportReport",
    "InvalidDataError",
    "LabelSources",
    "Ledger",
    "LedgerError",
    "LessonSummary",
    "Measurement",
    "Mention",
    "Message",
    "Mirrored",
    "NamedQuery",
    "NotFoundError",
    "Objection",
    "Observation",
    "PassedOver",
    "Pitfall",
    "Procedure",
    "ProcedureStep",
    "Projection",
    "QueryAnswer",
    "QueryError",
    "QueryLimitError",
    "Recollection",
    "Redaction",
    "Report",
    "Run",
    "RunRecord",
    "RunScore",
    "RunSummary",
    "Section",
    "Settings",
    "Shift",
    "Side",
    "Skill",
    "SkillGuard",
    "Step",
    "StepError",
    "Suggestion",
    "Totals",
    "Trajectory",
    "Transition",
    "UnreadableError",
    "Usage",
    "UsageError",
    "ValidationReport",
    "Variant",
    "Verification",
    "World",
    "WorldModel",
    "as_prompt",
    "validate",
]
