//! Another engine's tokens, laid over the text of its reply.
//!
//! They need not add up to it. They may cover a thought that the text lacks, spell half a character as nothing or as an
//! escape, or lose their leading space. Printable ASCII survives all that, so it carries the alignment.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

static ESCAPED_BYTES: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"<0x[0-9A-Fa-f]{2}>|^bytes:|\\x[89a-fA-F][0-9a-fA-F]").expect("the pattern is valid"));

/// For each token that writes a part of `text[answer]`, its index and those bytes. `None` if they do not spell it.
pub fn align(tokens: &[&[u8]], text: &str, answer: Range<usize>) -> Option<Vec<(usize, Range<usize>)>> {
    let wanted = text[answer.clone()].trim_end().as_bytes();
    let mut placed = exactly(tokens, wanted).or_else(|| loosely(tokens, wanted))?;
    // The last token may hold the line end that was trimmed.
    if let Some((last, bytes)) = placed.last_mut() {
        let token = tokens[*last];
        let spaces = &token[token.trim_ascii_end().len()..];
        bytes.end += shared_start(spaces, &text.as_bytes()[answer.start + bytes.end..answer.end]);
    }
    Some(
        placed
            .into_iter()
            .map(|(index, bytes)| (index, answer.start + bytes.start..answer.start + bytes.end))
            .collect(),
    )
}

fn exactly(tokens: &[&[u8]], text: &[u8]) -> Option<Vec<(usize, Range<usize>)>> {
    let start = last_place(&tokens.concat(), text)?;
    let places = tokens.iter().scan(0, |end, token| Some(std::mem::replace(end, *end + token.len())..*end));
    // An empty token is the first part of a character that the next one completes.
    let overlaps =
        |bytes: &Range<usize>| bytes.start < start + text.len() && (bytes.end > start || bytes.start == start);
    let within = |bytes: Range<usize>| bytes.start.saturating_sub(start)..(bytes.end - start).min(text.len());
    Some(places.enumerate().filter(|(_, bytes)| overlaps(bytes)).map(|(index, bytes)| (index, within(bytes))).collect())
}

fn loosely(tokens: &[&[u8]], text: &[u8]) -> Option<Vec<(usize, Range<usize>)>> {
    let offsets: Vec<usize> = (0..text.len()).filter(|&offset| text[offset].is_ascii_graphic()).collect();
    let tokens: Vec<Cow<[u8]>> = tokens.iter().map(|token| ESCAPED_BYTES.replace_all(token, b"")).collect();
    let skeletons: Vec<Vec<u8>> = tokens.iter().map(|token| skeleton(token)).collect();
    let start = last_place(&skeletons.concat(), &skeleton(text))?;
    let mut placed = Vec::new();
    let mut spelled = 0;
    let mut cursor = 0;
    for (index, token) in tokens.iter().enumerate() {
        let from = spelled;
        spelled += skeletons[index].len();
        let is_before = from < start && spelled <= start;
        let is_beyond = from >= start + offsets.len() && (spelled > from || (cursor == text.len() && token.is_ascii()));
        if is_beyond {
            break;
        } else if is_before {
            continue;
        }
        let reached = (spelled - start).min(offsets.len());
        let printed_end = if skeletons[index].is_empty() { cursor } else { offsets[reached - 1] + 1 };
        let tail = token.iter().rposition(u8::is_ascii_graphic).map_or(0, |last| last + 1);
        let mut end = printed_end + shared_start(&token[tail..], &text[printed_end..]);
        // A token that was spelled as nothing or as a replacement wrote the characters that stand here.
        if skeletons[index].is_empty() && (end == cursor || !token.is_ascii()) {
            end += text[end..].iter().take_while(|byte| !byte.is_ascii()).count();
        }
        placed.push((index, cursor..end));
        cursor = end;
    }
    placed.last_mut()?.1.end = text.len();
    Some(placed)
}

fn skeleton(bytes: &[u8]) -> Vec<u8> {
    bytes.iter().copied().filter(u8::is_ascii_graphic).collect()
}

/// The last, since a thought comes first and may draft the same words.
fn last_place(haystack: &[u8], needle: &[u8]) -> Option<usize> {
    // One character for each byte gives the standard library's linear search, on bytes that need not be UTF-8.
    let widened = |bytes: &[u8]| bytes.iter().copied().map(char::from).collect::<String>();
    let haystack = widened(haystack);
    let place = haystack.rfind(&widened(needle)).filter(|_| !needle.is_empty())?;
    Some(haystack[..place].chars().count())
}

fn shared_start(one: &[u8], other: &[u8]) -> usize {
    one.iter().zip(other).take_while(|(a, b)| a == b).count()
}
