//! What an instruction asks to have deleted. Structure shows that code is gone; only this can excuse it.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use crate::edit::source::words;

/// What follows one of these is to go.
const VERBS: &str = "remove removing delete deleting drop dropping strip eliminate erase rid prune discard omit \
                     inline merge combine deduplicate dedupe replace move kill cut take";
/// After "is" or its kin, one of these says that what stands before is to go. Before a noun, that the noun is.
const STATES: &str = "removed deleted dropped inlined unused dead obsolete redundant unnecessary unneeded useless \
                      duplicate duplicated deprecated leftover";
/// These say the same once they are denied, or put in a question.
const NEEDS: &str = "need needed used necessary required useful";
const DENIALS: &str = "not no never without t dont nothing";
const COPULAS: &str = "is are be was were s seems looks isn aren";
/// These name where a thing is, or start another request.
const BREAKS: &str = "from in inside within of to into with by at after before so but then because since which that \
                      fix keep make add change update use leave except";
const FILLERS: &str =
    "the a an all any and or this these that it its please we you can should be is are also line lines code";
const DEFINITIONS: &str = "function functions method methods class classes helper helpers definition definitions \
                           test tests";

/// A name that is followed by any other word only qualifies that word, as in "the `mean` call".
const AFTER_A_NAME: &str =
    "and or import imports constant variable field any anymore entirely completely too as please";
const CONJUNCTIONS: &str = "and but so then";

static CLAUSE_END: LazyLock<Regex> = LazyLock::new(|| pattern(r"[;\n?!]|[.:](\s|$)"));
static WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"(\w+)(\(|\.\b)?"));
static ALL_OTHERS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)\b(?:keep only|only keep|(?:remove|delete|drop) (?:all|every\w*)(?: \w+){0,2} (?:except|but|other than)) (?:the )?`?(\w+)",
    )
});

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

fn is_among(word: &str, list: &str) -> bool {
    list.split_whitespace().any(|own| own.eq_ignore_ascii_case(word))
}

pub struct Wish<'a> {
    instruction: &'a str,
    words: HashSet<&'a str>,
    /// The words for what is to go.
    objects: HashSet<&'a str>,
    /// Those of them that may be the name of the very thing.
    names: HashSet<&'a str>,
    /// The same with a holder, as in `Stack.pop`. `json.load` does not name a function `load` of the file's own.
    members: HashSet<(&'a str, &'a str)>,
    /// It speaks of unused or dead code.
    deletes_dead_code: bool,
    /// Anything at all is to go.
    pub deletes: bool,
}

impl<'a> Wish<'a> {
    pub fn read(instruction: &'a str) -> Self {
        let mut wish = Self {
            instruction,
            words: words(instruction).collect(),
            objects: HashSet::new(),
            names: HashSet::new(),
            members: HashSet::new(),
            deletes_dead_code: false,
            deletes: false,
        };
        let mut start = 0;
        for end in CLAUSE_END.find_iter(instruction).map(|end| end.end()).chain([instruction.len()]) {
            wish.read_clause(&instruction[start..end]);
            start = end;
        }
        wish
    }

    fn read_clause(&mut self, clause: &'a str) {
        let mut earlier: Vec<&str> = Vec::new();
        let mut subject: Vec<&str> = Vec::new();
        let mut is_object = false;
        let mut is_place = false;
        let mut is_denied = false;
        let is_open_question = clause.ends_with('?') && !self.has_any("yes keep");
        for found in WORD.captures_iter(clause) {
            let (word, end) = found.get(1).map_or(("", 0), |word| (word.as_str(), word.end()));
            let is_member = clause[..end - word.len()].ends_with('.');
            let is_dotted = is_member || clause[end..].starts_with('.') && found.get(2).is_some();
            // `items.remove(x)` asks for nothing.
            let is_english = !is_dotted && found.get(2).is_none();
            let follows = |list: &str| earlier.iter().rev().take(3).any(|word| is_among(word, list));
            is_denied = is_among(word, DENIALS) || (is_denied && !is_among(word, CONJUNCTIONS));
            let is_verb = is_english
                && is_among(word, VERBS)
                && !is_denied
                && (!is_among(word, "take") || clause.contains(" out"));
            let is_doubted = (follows(DENIALS) || is_open_question) && is_among(word, NEEDS);
            let is_state = is_english && (is_doubted || (is_among(word, STATES) && !is_denied));
            if is_state && follows(COPULAS) {
                self.objects.extend(&subject);
                self.names.extend(subject.drain(..));
            }
            self.deletes_dead_code |= is_object && word == "code" && follows(STATES);
            if is_verb || is_state {
                self.deletes = true;
                is_object = true;
            } else if is_english && is_among(word, BREAKS) {
                is_object &= earlier.last().is_some_and(|last| last.eq_ignore_ascii_case("rid"));
                is_place = true;
            } else if is_object && word == "it" {
                self.names.extend(subject.last());
            } else if is_object {
                self.objects.insert(word);
                if ends_a_name(&clause[end..]) {
                    self.names.extend((!is_dotted).then_some(word));
                    self.members.extend(earlier.last().filter(|_| is_member).map(|&holder| (holder, word)));
                }
            } else if !is_place {
                subject.push(word);
            }
            earlier.push(word);
        }
    }

    pub fn deletes_name(&self, name: &str) -> bool {
        words(name).last().is_some_and(|word| self.names.contains(word))
    }

    pub fn deletes_member(&self, holder: &str, name: &str) -> bool {
        self.members.contains(&(holder, name))
    }

    pub fn mentions(&self, name: &str) -> bool {
        // A function may be called `a` or `fix`, and the instruction may merely be English.
        let is_plain_word = |word: &str| is_among(word, FILLERS) || is_among(word, BREAKS);
        words(name).last().is_some_and(|word| self.words.contains(word) && !is_plain_word(word))
    }

    /// As in "remove the unused helpers".
    pub fn deletes_some_definitions(&self) -> bool {
        self.deletes_dead_code || self.objects.iter().any(|word| is_among(word, DEFINITIONS))
    }

    /// The first of the names that are to stay, as in "keep only `parse`".
    pub fn sole_survivor(&self) -> Option<&str> {
        Some(ALL_OTHERS.captures(self.instruction)?.get(1)?.as_str())
    }

    /// Whether `code` has a word for what is to go, as `print(x)` has for "remove the prints".
    pub fn deletes_code(&self, code: &str) -> bool {
        let code = code.to_lowercase();
        self.objects.iter().filter(|word| !is_among(word, FILLERS)).any(|word| {
            let word = word.to_lowercase();
            let stem = word.trim_end_matches("ging").trim_end_matches("ing").trim_end_matches('s');
            if stem.len() < 3 { words(&code).any(|own| own == word) } else { code.contains(stem) }
        })
    }

    /// Something is to go, and nothing is to come in its place.
    pub fn only_deletes(&self) -> bool {
        let substitutes = self.has_any("replace move merge combine inline instead use make change fix update rename");
        self.deletes && !substitutes && !self.adds() && !self.condenses()
    }

    pub fn adds(&self) -> bool {
        self.has_any("add create write implement introduce new")
    }

    pub fn renames(&self) -> bool {
        self.has_any("rename renamed name names naming named call called typo spelling camelcase snake_case")
    }

    /// A shorter text is what these ask for.
    pub fn condenses(&self) -> bool {
        self.has_any(
            "simplify simpler simplified rewrite refactor shorten shorter condense summarize summarise concise",
        )
    }

    pub fn concerns_comments(&self) -> bool {
        self.has_any("comment comments docstring doc docs documentation header license licence copyright shebang")
    }

    pub fn concerns_decorators(&self) -> bool {
        self.has_any("decorator decorators annotation annotations attribute attributes")
    }

    pub fn concerns_signatures(&self) -> bool {
        self.has_any(
            "parameter parameters param argument arguments arg option flag signature hint hints annotation annotations",
        )
    }

    fn has_any(&self, list: &str) -> bool {
        self.words.iter().any(|word| is_among(word, list))
    }
}

/// Whether the word that `rest` follows can be a name that stands for itself.
fn ends_a_name(rest: &str) -> bool {
    let is_in_a_list = rest.trim_start_matches(['`', '(', ')']).starts_with(',');
    is_in_a_list
        || words(rest)
            .next()
            .is_none_or(|next| [BREAKS, DEFINITIONS, AFTER_A_NAME].iter().any(|list| is_among(next, list)))
}
