//! `Debug` for the public types that hold closures or secrets, so that a user's types can derive it.

macro_rules! opaque {
    ($($name:ident $(<$lifetime:lifetime>)?),* $(,)?) => {$(
        impl std::fmt::Debug for crate::$name $(<$lifetime>)? {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    )*};
}

opaque! {
    AnyModel, AnyServer, CallContext<'_>, ClarificationDetection, CliServer, Conversation<'_>,
    Expect, ExpectedCall, Judge, Lab, LabOptions, Matcher, McpServer, OAuth, Policy, RunPlan, Script,
    ServerPrompt, SimulationPlan<'_>, Step, Tool, TrialsPlan, User,
}

#[cfg(feature = "gateway")]
opaque! { AttachPlan, Gateway, Program }
