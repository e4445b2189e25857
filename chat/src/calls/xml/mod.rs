//! A call as Clover and Qwen write it, from its `<function=NAME>`.
//!
//! Models drop and repeat tags, and values may hold them, so no tag is judged alone: a run of them
//! is the call's own only if it leads to the next parameter or out of the call. A slip with one
//! reading is repaired. One with two makes the whole call text.

mod next;
mod run;
mod value;
mod verdict;

use self::next::{Next, Verdict};
use self::run::{Kind, Run, Tag};
use self::value::{Value, between, misspelt_end};
use super::arguments::Builder;
use super::source::{Opening, Outcome, Source};
use super::tag::{self, FUNCTION, Match, PARAMETER_END};
use super::tool::Tool;
use crate::ToolCall;

/// A longer run is a model that is stuck.
const MAX_RUN: usize = 32;

#[derive(Debug)]
pub struct Xml {
    opening: Opening,
    /// Its first tag, and the name in that.
    head: Tag,
    name: String,
    cursor: usize,
    run: Vec<Tag>,
    value: Option<Value>,
    arguments: Builder,
    /// Whether a value may hold another, whose `<parameter=` was dropped.
    may_hide_argument: bool,
    /// Whether it would look the same with two tags dropped, which only the schema could show.
    may_lack_required: bool,
    /// Keys within a value that may be a quotation, or an argument that a slip has left there.
    doubtful_keys: Vec<String>,
    /// It is still read to its end, so that no example within it is taken for a call.
    is_broken: bool,
}

impl Xml {
    /// A parser of the call whose first tag, of `len` bytes, is at `start`.
    pub fn new(opening: Opening, start: usize, len: usize, source: &Source) -> Self {
        let head = Tag { kind: Kind::Function, start, end: start + len };
        let is_broken = !source.text[start..].starts_with(FUNCTION);
        Self {
            opening,
            head,
            name: head.name(source).to_owned(),
            cursor: head.end,
            run: Vec::new(),
            value: is_broken.then(|| Value::new(head)),
            arguments: Builder::default(),
            may_hide_argument: false,
            may_lack_required: false,
            doubtful_keys: Vec::new(),
            is_broken,
        }
    }

    pub fn so_far(&self) -> Option<(&str, &str)> {
        let json = self.arguments.so_far().filter(|json| !json.is_empty() && !self.is_broken)?;
        Some((&self.name, json))
    }

    pub fn advance(&mut self, source: &Source) -> Option<Outcome> {
        loop {
            self.cursor += tag::blank_len(&source.text[self.cursor..]);
            let next = match Tag::at(self.cursor, &self.run, self.opening, source) {
                Ok(tag) => {
                    self.run.push(tag);
                    self.cursor = tag.end;
                    Next::Unknown
                }
                Err(Match::No) => Next::Words,
                Err(_) if source.at_end => Next::End,
                Err(_) => break,
            };
            if let Some(outcome) = self.settle_run(next, source) {
                return Some(outcome);
            }
            match (next, &mut self.value) {
                (Next::Unknown, _) => {}
                (Next::Words, None) => {
                    if !self.begin_keyless_value(source) {
                        return Some(Outcome::Text(self.cursor));
                    }
                }
                (Next::Words, Some(value)) => {
                    let rest = &source.text[self.cursor..];
                    let len = rest.bytes().skip(1).position(|byte| byte == b'<');
                    self.cursor += len.map_or(rest, |len| &rest[..=len]).trim_ascii_end().len();
                    value.words_end = self.cursor;
                }
                (Next::End, _) => {
                    let call = source.has_stopped.then(|| self.resort(source)).flatten();
                    return call.or(Some(Outcome::Text(source.text.len())));
                }
            }
        }
        if let Some(value) = &self.value {
            self.arguments.extend(value.certain(source));
        }
        None
    }

    /// Acts on as much of the run as can be judged.
    fn settle_run(&mut self, next: Next, source: &Source) -> Option<Outcome> {
        while let Some(&first) = self.run.first() {
            if let (Some(value), true) = (&mut self.value, source.starts_line(first.start)) {
                while value.functions.pop_if(|quoted| quoted.is_inline).is_some() {}
            }
            match self.judge(next, source) {
                Verdict::Undecided if self.run.len() <= MAX_RUN => break,
                Verdict::Undecided => self.is_broken = true,
                Verdict::Text => {}
                Verdict::LastResort(end) => {
                    self.value.as_mut()?.last_resort.get_or_insert((first.start, end));
                    self.may_hide_argument |= self.value.as_ref()?.has_stray_end;
                }
                Verdict::Repeat => {
                    let last = self.run.drain(..).next_back()?;
                    self.value = self.value.take().map(|_| Value::new(last));
                    break;
                }
                Verdict::Parameter(tag) => {
                    self.note_gaps(source);
                    self.run.clear();
                    match &mut self.value {
                        Some(value) if !value.is_plain() => value.defer(first.start, tag, source),
                        _ => {
                            self.end_value(first.start, source);
                            self.begin_value(tag, source);
                        }
                    }
                    break;
                }
                Verdict::Ending(end) => {
                    self.note_gaps(source);
                    let run = Run::of(&self.run);
                    let is_closed = run.has(Kind::FunctionEnd);
                    self.is_broken |= run.value_ends.is_empty()
                        && self.value.as_ref().is_some_and(|value| value.has_stray_tag);
                    self.end_value(first.start, source);
                    return Some(self.finish(end, is_closed, source));
                }
                Verdict::Abandoned(end) => return self.resort(source).or(Some(Outcome::Text(end))),
            }
            if first.kind == Kind::Element && self.value.is_none() {
                self.begin_keyless_value(source);
            }
            let tool = self.tool(source);
            match &mut self.value {
                Some(value) => value.hold(first, tool, source),
                None if first.kind == Kind::Call => return Some(Outcome::Text(first.start)),
                None => return Some(Outcome::Text(first.end)),
            }
            self.run.remove(0);
        }
        None
    }

    /// A blank line between two tags may have been a blank value.
    fn note_gaps(&mut self, source: &Source) {
        let is_gap = |pair: &[Tag]| !matches!(&source.text[pair[0].end..pair[1].start], "" | "\n");
        self.may_hide_argument |= Run::of(&self.run).value_ends.windows(2).any(is_gap);
        self.may_lack_required |= self.run.windows(2).any(is_gap)
            || self.value.is_none() && is_gap(&[self.head, self.run[0]]);
    }

    /// Reads on through a value that lacks its `<parameter=`, unless the call is a mere mention.
    fn begin_keyless_value(&mut self, source: &Source) -> bool {
        self.is_broken = self.opening.is_deliberate() && source.ends_line(self.head.end);
        self.value = self.is_broken.then(|| Value::new(self.head));
        self.is_broken
    }

    pub fn tool<'a>(&self, source: &'a Source) -> Option<&'a Tool> {
        source.tool(&self.name)
    }

    fn begin_value(&mut self, tag: Tag, source: &Source) {
        let key = tag.name(source);
        let shape = self.tool(source).map(|tool| tool.shape_of(key)).unwrap_or_default();
        self.arguments.begin(key, &shape);
        self.value = Some(Value::new(tag));
    }

    fn end_value(&mut self, end: usize, source: &Source) {
        let Some(value) = self.value.take() else { return };
        self.may_hide_argument |= value.has_stray_end;
        let tool = self.tool(source);
        let is_known = |tag: &Tag| tool.is_none_or(|tool| tool.takes(tag.name(source)));
        let mut guesses = value.splits.iter().filter(|(end, next)| *end == next.start);
        self.is_broken |= guesses.any(|(_, next)| value.has_stray_tag || !is_known(next))
            || value.functions.iter().any(|quoted| quoted.is_offered);
        let unsplit =
            value.unsplit.filter(|(place, tag)| *place >= value.words_end && is_known(tag));
        let doubtful = unsplit.map(|(_, tag)| tag).into_iter().chain(value.inline);
        self.doubtful_keys.extend(doubtful.map(|tag| tag.name(source).to_owned()));
        let mut tag = value.tag;
        for (end, next) in value.splits {
            self.add(tag, end, source);
            self.begin_value(next, source);
            tag = next;
        }
        self.add(tag, end, source);
    }

    fn add(&mut self, tag: Tag, end: usize, source: &Source) {
        let key = tag.name(source);
        let shape = self.tool(source).map(|tool| tool.shape_of(key)).unwrap_or_default();
        let is_closed = source.text[end..].starts_with(PARAMETER_END);
        let misspelt = misspelt_end(tag, end, source).filter(|&place| {
            let name = source.text[place + 2..end].trim_ascii_end().trim_end_matches('>');
            let is_element = source.text[tag.end..place].contains(&format!("<{name}"));
            !is_closed && !is_element && (name == key || name.starts_with("param"))
        });
        let text = between(tag, misspelt.unwrap_or(end), source);
        self.may_lack_required |= !is_closed || !source.ends_line(tag.end) || text.contains('\n');
        // As in `<parameter=a>1</a><b>2</parameter>`.
        if let Some((before, after)) = text.split_once(&format!("</{key}>")) {
            self.may_hide_argument |=
                !before.contains(&format!("<{key}")) && after.trim_ascii_start().starts_with('<');
        }
        self.is_broken |= !self.arguments.end(key, shape.read(text));
    }

    /// Ends the call at an earlier `</function>`, if there was one, as no better end has come.
    fn resort(&mut self, source: &Source) -> Option<Outcome> {
        let Value { tag, last_resort, .. } = self.value.take()?;
        let (value_end, end) = last_resort?;
        self.add(tag, value_end, source);
        Some(self.finish(end, true, source))
    }

    fn finish(&self, end: usize, is_closed: bool, source: &Source) -> Outcome {
        let tool = self.tool(source).filter(|tool| !tool.parameters.is_empty());
        let is_given = |key: &String| self.arguments.has(key);
        let has_all = tool.is_some_and(|tool| tool.parameters.keys().all(is_given));
        let has_required = tool.is_none_or(|tool| tool.required.iter().all(is_given));
        let may_lack_one =
            self.may_hide_argument && !has_all || !self.doubtful_keys.iter().all(is_given);
        // A flawless call that lacks one is as it was meant, and the tool can say what is wrong.
        let has_lost_one = !has_required && (self.may_lack_required || !is_closed);
        if self.is_broken || may_lack_one || has_lost_one {
            return Outcome::Text(end);
        }
        let call =
            ToolCall { id: None, name: self.name.clone(), arguments: self.arguments.finish() };
        Outcome::Call { call, end, in_list: false }
    }
}
