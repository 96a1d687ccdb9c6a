//! The structure that indentation gives a program, apart from the width of each indent.

/// A line that the language's layout rule looks at.
#[derive(Debug, PartialEq, Eq)]
pub struct Start {
    /// How many characters other than whitespace come before it.
    offset: usize,
    /// How many blocks hold it.
    depth: usize,
    /// No open block starts in its column.
    opens: bool,
}

/// Equal for texts of one structure. Empty where the language ignores indentation.
pub fn structure(language: &str, text: &str) -> Vec<Start> {
    let text = text.trim_start_matches('\u{feff}');
    match language {
        "python" | "python2" | "cython" | "pyx" | "starlark" | "bazel" | "bzl" | "gdscript" | "gd" | "mojo" => {
            python(text)
        }
        "make" | "makefile" | "gnumakefile" | "mk" => makefile(text),
        "yaml" | "yml" => offside(text, Some("#"), yaml_columns),
        "haskell" | "hs" | "elm" | "purescript" | "purs" | "idris" | "agda" | "lean" => {
            offside(text, Some("--"), haskell_columns)
        }
        "nim" | "coffeescript" | "coffee" => offside(text, Some("#"), first_column),
        "fsharp" | "f#" | "fs" | "fsx" | "sass" | "stylus" => offside(text, Some("//"), first_column),
        "markdown" | "rst" | "restructuredtext" | "pug" | "haml" | "slim" => offside(text, None, first_column),
        _ => Vec::new(),
    }
}

pub fn is_visible(letter: char) -> bool {
    !letter.is_whitespace() && letter != '\u{feff}'
}

/// The columns of the blocks that are open, innermost last.
#[derive(Default)]
struct Blocks(Vec<usize>);

impl Blocks {
    fn enter(&mut self, column: usize, offset: usize) -> Start {
        let outer = self.0.partition_point(|&open| open <= column);
        self.0.truncate(outer);
        let opens = self.0.last() != Some(&column);
        self.0.extend(opens.then_some(column));
        Start { offset, depth: self.0.len(), opens }
    }
}

/// The lines that hold something, each with its offset.
fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut seen = 0;
    text.split(['\n', '\r']).filter(|line| line.contains(is_visible)).map(move |line| {
        let offset = seen;
        seen += line.chars().filter(|&letter| is_visible(letter)).count();
        (offset, line)
    })
}

/// The words of a line with their columns. A tab goes to the next multiple of eight.
fn words(line: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut column = 0;
    let placed = line.split_inclusive(char::is_whitespace).map(move |piece| {
        let start = column;
        column += piece.chars().count();
        if piece.ends_with('\t') {
            column = column.next_multiple_of(8);
        }
        (start, piece.trim_end())
    });
    placed.filter(|(_, word)| !word.is_empty())
}

fn indent(line: &str) -> usize {
    words(line).next().map_or(0, |(column, _)| column)
}

/// `columns` gives a line's own column, and then those of the blocks that start within it.
fn offside(text: &str, comment: Option<&str>, columns: fn(&str) -> Vec<usize>) -> Vec<Start> {
    let mut blocks = Blocks::default();
    let code = lines(text).filter(|(_, line)| comment.is_none_or(|mark| !line.trim_start().starts_with(mark)));
    let placed = code.flat_map(|(offset, line)| columns(line).into_iter().map(move |column| (column, offset)));
    placed.map(|(column, offset)| blocks.enter(column, offset)).collect()
}

fn first_column(line: &str) -> Vec<usize> {
    vec![indent(line)]
}

/// In half columns: a list belongs to its key even if its dashes stand right below that.
fn yaml_columns(line: &str) -> Vec<usize> {
    let dashes = words(line).take_while(|(_, word)| *word == "-").count();
    words(line).take(dashes + 1).map(|(column, word)| 2 * column + usize::from(word == "-")).collect()
}

fn haskell_columns(line: &str) -> Vec<usize> {
    let pairs = words(line).zip(words(line).skip(1));
    let inner = pairs.filter(|((_, word), (_, next))| ["do", "let", "of", "where"].contains(word) && *next != "--");
    std::iter::once(indent(line)).chain(inner.map(|(_, (column, _))| column)).collect()
}

/// A recipe's line starts with a tab. Other indentation means nothing.
fn makefile(text: &str) -> Vec<Start> {
    let mut is_continued = false;
    let start = |(offset, line): (usize, &str)| {
        let is_own_line = !std::mem::replace(&mut is_continued, line.ends_with('\\'));
        (is_own_line && !line.trim_start().starts_with('#')).then(|| Start {
            offset,
            depth: 0,
            opens: line.starts_with('\t'),
        })
    };
    lines(text).filter_map(start).collect()
}

/// Only statements count, and not comments or lines that go on within brackets or a string, or after a backslash.
fn python(text: &str) -> Vec<Start> {
    let mut blocks = Blocks::default();
    let mut scanner = PythonScanner::default();
    let mut starts = Vec::new();
    for (offset, line) in lines(text) {
        if scanner.is_between_statements() && !line.trim_start().starts_with('#') {
            let outer_depth = blocks.0.len();
            let start = blocks.enter(indent(line), offset);
            // A block's first statement may as well stand on the line of its colon.
            let is_first_in_block = scanner.last == b':' && start.depth > outer_depth;
            starts.extend((!is_first_in_block).then_some(start));
        }
        scanner.scan(line.as_bytes());
    }
    starts
}

/// What a line of Python leaves open for the next.
#[derive(Default)]
struct PythonScanner<'a> {
    brackets: usize,
    quote: Option<&'a [u8]>,
    is_continued: bool,
    /// The last byte of code.
    last: u8,
}

impl<'a> PythonScanner<'a> {
    fn is_between_statements(&self) -> bool {
        self.brackets == 0 && self.quote.is_none() && !self.is_continued
    }

    fn scan(&mut self, mut rest: &'a [u8]) {
        self.is_continued = false;
        while let Some(&byte) = rest.first() {
            let mut length = 1;
            match (self.quote, byte) {
                (_, b'\\') if rest.len() == 1 => self.is_continued = true,
                (_, b'\\') => length = 2,
                (Some(quote), _) if rest.starts_with(quote) => {
                    length = quote.len();
                    self.quote = None;
                }
                (None, b'#') => break,
                (None, b'"' | b'\'') => {
                    length = if rest.starts_with(&[byte; 3]) { 3 } else { 1 };
                    self.quote = Some(&rest[..length]);
                }
                (None, b'(' | b'[' | b'{') => self.brackets += 1,
                (None, b')' | b']' | b'}') => self.brackets = self.brackets.saturating_sub(1),
                _ => {}
            }
            if !byte.is_ascii_whitespace() {
                self.last = byte;
            }
            rest = &rest[length..];
        }
        // A stray quote must not hide the rest of the file.
        self.quote = self.quote.filter(|quote| quote.len() == 3 || self.is_continued);
    }
}
