//! A file before or after an edit, line by line.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use crate::edit::source::{Item, Language, Syntax, indent, words};

/// Words in brackets, or after dots. No language takes these for code.
static ASIDE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^[*_]*(\[[\w\s.,'…-]*(\w\s\w|\.\.|…)[\w\s.,'…-]*\]|\([\w\s.,'…-]*(\w\s\w|\.\.|…)[\w\s.,'…-]*\))[*_]*$|^(\.\.\.|…)\s+[\w(]|^<!--",
    )
});
static COMMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(#[\s.…]|//|/\*|\{/\*|\* |-- |;+ |% )"));

pub fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

pub struct Version<'a> {
    pub text: &'a str,
    pub lines: Vec<&'a str>,
    /// For each line, whether it holds words for people and no code.
    remarks: Vec<bool>,
    /// A grammar refuses it, so it may be a scrap that starts and ends anywhere.
    pub is_scrap: bool,
    /// `None` without a grammar, or unless the text parses.
    pub outline: Option<&'a [Item]>,
}

impl<'a> Version<'a> {
    /// `text` is clean.
    pub fn new(text: &'a str, language: &Language, syntax: Option<&'a Syntax>) -> Self {
        let lines: Vec<&str> = text.lines().collect();
        let outline = syntax.and_then(|syntax| syntax.outline.as_deref());
        let is_remark = |start: &mut usize, line: &&str| {
            let first = *start + indent(line);
            let last = (*start + line.trim_end().len()).saturating_sub(1);
            *start += line.len() + 1;
            let is_comment = match syntax {
                Some(syntax) => syntax.is_comment(first) && syntax.is_comment(last),
                // In Markdown these start headings and lists.
                None => language.name() != "markdown" && COMMENT.is_match(line.trim()),
            };
            Some(is_comment || (outline.is_none() && ASIDE.is_match(line.trim())))
        };
        Self {
            text,
            remarks: lines.iter().scan(0, is_remark).collect(),
            lines,
            is_scrap: syntax.is_some_and(|syntax| !syntax.parses),
            outline,
        }
    }

    pub fn is_remark(&self, line: usize) -> bool {
        self.remarks[line]
    }

    pub fn text_of(&self, lines: &Range<usize>) -> String {
        self.lines[lines.clone()].iter().flat_map(|line| [line, "\n"]).collect()
    }

    /// The item's lines, with the comment that stands right above it.
    pub fn with_comment(&self, item: &Item) -> Range<usize> {
        let above = (0..item.lines.start).rev().take_while(|&line| self.remarks[line]).count();
        item.lines.start - above..item.lines.end
    }

    /// The line with the item's name, and the decorators and attributes above it.
    pub fn heading(&self, item: &Item) -> Range<usize> {
        let is_mark = |&line: &usize| {
            self.lines[line].trim_start().starts_with('@') || self.lines[line].trim_start().starts_with("#[")
        };
        let has_name = |line: &usize| {
            !is_mark(line) && words(self.lines[*line]).any(|word| words(&item.name).last() == Some(word))
        };
        item.lines.start..item.lines.clone().find(has_name).unwrap_or(item.lines.start) + 1
    }

    /// The licence, shebang or docstring that the file starts with, and the blank lines after it.
    pub fn header(&self) -> Range<usize> {
        let is_header = |&line: &usize| {
            self.remarks[line] || self.lines[line].trim().is_empty() || (line == 0 && self.lines[0].starts_with("#!"))
        };
        0..(0..self.lines.len()).take_while(is_header).count()
    }
}
