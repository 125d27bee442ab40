//! Every error code. Other programs are written against these names, so `schemas/error.json` lists them, and a
//! test fails when one changes.

use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    // Anywhere
    Internal,
    Usage,
    Interrupted,
    Declined,
    CannotWrite,
    BadSetting,
    BadDirectory,

    // Files
    FileTooLarge,
    OutsideRepository,
    UnreadableFile,
    BadEncoding,
    BadTaskFile,
    BadRoadmap,
    BadDependency,
    UnknownDependency,
    EmptyDependency,
    DependencyCycle,
    CannotAddTask,

    // Naming a feature, a task or a decision
    NoFeatures,
    UnknownFeature,
    AmbiguousFeature,
    BadSelection,
    BadFeatureName,
    UnknownMilestone,
    UnknownTask,
    UnknownDecision,
    AmbiguousDecision,
    UnknownFinding,

    // The repository
    NotARepository,
    UnsupportedRepository,
    NoCommits,
    NoBase,
    NoIdentity,
    BadBranch,
    WrongBranch,
    BranchInUse,
    UnknownRevision,
    OperationInProgress,
    GitFailed,
    CommitFailed,
    EditorFailed,
    ObjectsPruned,
    CannotBlame,

    // State
    FormatTooNew,
    DamagedRecord,
    DamagedObjects,
    RecordTooLarge,
    LocalRef,

    // Claims
    ClaimHeld,
    ClaimSuperseded,
    NoClaim,
    AmbiguousClaim,
    EmptyNote,
    CannotBlock,
    EmptyDiscovery,
    TooManyDiscoveries,

    // Agents and gates
    AgentMissing,
    AgentLoggedOut,
    InputFolderTaken,
    NoGates,
    UnknownGate,
    GateMissing,
    GateFailed,
    GateRed,
    Unverified,

    // Runs
    AlreadyDone,
    NotDone,
    NotReady,
    NoStep,
    StepFailed,
    ReviewFailed,
    NotAccepted,
    DependencyUnfinished,
    InputConflict,
    SetupFailed,
    OnCompleteFailed,
    FolderNotEmpty,
    CannotRenumber,
    NumberTaken,

    // Limits of a run
    IterationLimit,
    TimeLimit,
    BudgetReached,
    UsageLimit,

    // Waiting for a person
    Blocked,
    Paused,
    NeedsAnswer,
    NeedsApproval,
    NeedsPerson,
    NothingToAnswer,
    NothingToApprove,
    AlreadyAnswered,
    BadAnswer,
    BadDescription,

    // Landing
    LandingNotAsked,
    FolderMoved,
    MergeConflict,
    CheckoutInTheWay,
    UncommittedOverlap,
    BaseMoving,
    BaseRewritten,
    BaseUnpushed,
    BranchMoved,

    // Remotes
    NoRemote,
    RemoteFailed,
    PushRejected,
    BranchDiverged,
    NotPushed,

    // Forges
    NoForge,
    ForgeUnknown,
    ForgeMissing,
    ForgeLoggedOut,
    ForgeUnavailable,
    NotAFork,

    // Pull requests
    NoPullRequest,
    PullOpen,
    PullDraft,
    PullClosed,
    PullOtherBase,
    HeadMoved,
    ChecksPending,
    ChecksFailed,
    QaPending,
    QaFailed,
    ReviewAwaited,
    ChangesRequested,
    MergeBlocked,
    MergePending,

    // Recovery
    NoCheckpoint,
    UnknownCheckpoint,
    NothingToUndo,
    LandingStays,
    NothingToClear,
    UnlandedWork,

    // Worktrees
    NoWorktree,
    UnknownWorktree,
    InvalidWorktree,
    MainCheckout,
    CurrentDirectory,
    WorkersWorktree,
    WorktreeLocked,
    WorktreeBusy,
    HoldsWorktree,
    WouldLoseWork,
    TeardownFailed,
    UnknownBackup,
    PathTaken,

    // The board
    FixNotDue,
    ActionFailed,
    InCi,
    NoScheduler,
    SchedulerFailed,

    // Setting up
    BadAgentSettings,
    BadClient,

    // What `doctor` finds
    Unhealthy,
    GitMissing,
    GitTooOld,
    GitLocked,
    AbandonedLock,
    ApiKey,
    NoGate,
    GateProgramMissing,
    UnknownSetting,
    IgnoredSetting,
    NoHooks,
    HookInactive,
    HookOutdated,
    ManOutdated,
    ManUnreachable,
    Unsynced,
    DeadClaim,
    LeaseEnded,
    WorktreeGone,
    StepUnfinished,
    NotesMissing,
    GcFailed,
    StateLarge,
    RestoreUnfinished,
}

impl fmt::Display for Code {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(out)
    }
}
