//! Replies as models write them, and the one right reading of each.

mod deletions;
mod finding;
mod omissions;
mod patches;
mod tokens;

use super::omission::Omission;
use super::*;
use crate::edit::source::{Language, Source, Syntax};

struct Request<'a> {
    language: &'a str,
    code: &'a str,
    instruction: &'a str,
    lines: Option<&'a str>,
    is_cut_off: bool,
}

fn file<'a>(language: &'a str, code: &'a str) -> Request<'a> {
    Request { language, code, instruction: "Fix the bug.", lines: None, is_cut_off: false }
}

fn fenced(label: &str, code: &str) -> String {
    format!("```{label}\n{code}```\n")
}

impl<'a> Request<'a> {
    fn asking(self, instruction: &'a str) -> Self {
        Self { instruction, ..self }
    }

    fn within(self, lines: &'a str) -> Self {
        Self { lines: Some(lines), ..self }
    }

    fn cut_off(self) -> Self {
        Self { is_cut_off: true, ..self }
    }

    fn with_reader(&self, read: impl FnOnce(&Reader) -> Reading) -> Reading {
        let source = Source::new(self.code);
        let language = Language::named(self.language);
        let lines = source.code_lines(self.lines.map(|lines| lines.parse().unwrap())).unwrap();
        read(&Reader {
            syntax: Syntax::parse(&language, &source.clean_whole()).as_ref(),
            excerpt: &Excerpt::new(&source, lines.clone(), source.code_lines(None).unwrap()),
            source: &source,
            language: &language,
            lines,
            instruction: self.instruction,
            is_written_afresh: false,
            is_stopped: &|| false,
        })
    }

    fn read(&self, text: &str) -> Reading {
        let message = Message { text, is_cut_off: self.is_cut_off, is_parted_from_thought: false };
        self.with_reader(|reader| reader.message(&message))
    }

    #[track_caller]
    fn gives(&self, reply: &str, expected: &str) {
        let reading = self.read(reply);
        assert_eq!((reading.flaw, reading.text.as_str()), (None, expected), "{reply}");
    }

    #[track_caller]
    fn declines(&self, reply: &str, reason: NoEdit) {
        let reading = self.read(reply);
        assert_eq!((reading.flaw, reading.text.as_str()), (Some(Flaw::NoEdit(reason)), self.code), "{reply}");
    }

    /// The same code must read alike from a chat model and from our own engine.
    #[track_caller]
    fn read_code(&self, code: &str) -> Result<String, Flaw> {
        let result = |reading: Reading| reading.flaw.map_or(Ok(reading.text), Err);
        let from_chat = result(self.read(&fenced(self.language, code)));
        assert_eq!(result(self.with_reader(|reader| reader.continuation(code, false))), from_chat, "{code}");
        from_chat
    }

    #[track_caller]
    fn takes(&self, code: &str, expected: &str) {
        assert_eq!(self.read_code(code), Ok(expected.into()), "{code}");
    }

    #[track_caller]
    fn finds_placeholder(&self, code: &str) {
        assert_eq!(self.read_code(code), Err(Flaw::Omission(Omission::Placeholder)), "{code}");
    }

    #[track_caller]
    fn finds_omission(&self, code: &str) {
        let read = self.read_code(code);
        assert!(matches!(read, Err(Flaw::Omission(_))), "{code}\n{read:?}");
    }
}
