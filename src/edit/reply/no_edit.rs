//! The reasons why a reply is no edit.

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum NoEdit {
    #[error("the reply holds no code")]
    Empty,
    #[error("the reply is a thought without an answer")]
    OnlyThought,
    #[error("the reply is prose, or has prose that no fence parts from its code")]
    Prose,
    #[error("the reply's blocks are commands, output or other languages")]
    OtherLanguage,
    #[error("the reply holds several versions of the code, and which is meant is not clear")]
    SeveralVersions,
    #[error("the reply changes nothing within the lines to revise")]
    Elsewhere,
    #[error(
        "the reply's edit needs an import or a definition that it gives outside the lines to revise, or in another block"
    )]
    Scattered,
    #[error("the reply's code holds fences, tags or a patch's markers")]
    Markup,
    #[error("the reply is a patch that is not well formed")]
    BrokenPatch,
    #[error("the reply is a patch whose old lines do not fit exactly one place in the code")]
    MisplacedPatch,
    #[error("the reply is a patch of several files")]
    SeveralFiles,
}
