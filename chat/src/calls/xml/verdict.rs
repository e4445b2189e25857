//! Whether a run of tags is the call's own, or part of a value.

use super::Xml;
use super::next::{Next, Verdict};
use super::run::{Kind, Run, Tag};
use super::value::follows_opener;
use crate::calls::source::Source;

impl Xml {
    pub(super) fn judge(&self, next: Next, source: &Source) -> Verdict {
        let run = Run::of(&self.run);
        match (&self.value, run.value_ends) {
            (None, [_, ..]) => return Verdict::Text,
            // The first of two is not a repeat if it closes a quotation, or ends the last line.
            (Some(value), &[first, second, ..])
                if value.would_unquote(first, source)
                    || !value.could_own(first, source) && source.starts_line(second.start) =>
            {
                return Verdict::Text;
            }
            _ => {}
        }
        match *run.rest {
            [] => self.judge_closers(&run, next, source),
            [tag] if tag.kind == Kind::Function => self.judge_function(&run, tag, source),
            [tag] if tag.kind == Kind::Parameter && self.run.len() == run.value_ends.len() + 1 => {
                self.judge_parameter(&run, tag, source)
            }
            // The next call has begun, however badly.
            [_] if !run.openers.is_empty() => self.judge_closers(&run, Next::Words, source),
            _ => Verdict::Text,
        }
    }

    /// With no `</parameter>` before it, it is text until the value ends and shows otherwise.
    fn judge_parameter(&self, run: &Run, tag: Tag, source: &Source) -> Verdict {
        let Some(value) = &self.value else { return Verdict::Parameter(tag) };
        let key = tag.name(source);
        let is_empty = || source.text[value.tag.end..tag.start].trim_ascii_start().is_empty();
        let is_own = self.run.iter().any(|&tag| value.could_own(tag, source))
            || self.tool(source).is_none_or(|tool| tool.takes(key));
        match run.value_ends {
            [] if key == value.tag.name(source) && is_empty() => Verdict::Repeat,
            [_, ..] if is_own => Verdict::Parameter(tag),
            _ => Verdict::Text,
        }
    }

    /// A `<function=` is the next call, unless it is quoted.
    fn judge_function(&self, run: &Run, tag: Tag, source: &Source) -> Verdict {
        let is_offered = source.tool(tag.name(source)).is_some();
        let is_tagged = !run.openers.is_empty();
        let start = run.openers.first().unwrap_or(&tag).start;
        let could_be_call = is_tagged || is_offered && !follows_opener(tag, source);
        let is_quoting = self.value.as_ref().is_some_and(|value| match value.functions.last() {
            Some(quoted) => quoted.is_offered || !(is_offered && is_tagged),
            None => false,
        });
        let is_left_off = self.value.as_ref().is_none_or(|value| {
            let is_closed = is_tagged && !run.value_ends.is_empty();
            value.is_plain() && (is_closed || value.last_resort.is_some())
        });
        if self.value.is_none() && self.run.len() == 1 && tag.name(source) == self.name {
            Verdict::Repeat
        } else if !could_be_call || is_quoting {
            Verdict::Text
        } else if self.could_end(run) && (is_tagged || !run.has(Kind::OtherEnd)) {
            Verdict::Ending(start)
        } else if is_left_off || !self.opening.is_tagged {
            Verdict::Abandoned(start)
        } else {
            Verdict::Text
        }
    }

    /// All three closing tags end a call at once. Fewer do only once it is known what follows them.
    fn judge_closers(&self, run: &Run, next: Next, source: &Source) -> Verdict {
        let value = self.value.as_ref();
        let end = run.call_ends.last().map_or(self.cursor, |tag| tag.end);
        let [ends_function, ends_call] = [Kind::FunctionEnd, Kind::CallEnd].map(|it| run.has(it));
        let is_whole = ends_function && (value.is_none() || !run.value_ends.is_empty());
        let quoted = value.and_then(|value| value.functions.last());
        let is_own = value.is_none_or(|value| !source.ends_line(value.tag.end))
            || self.run.iter().any(|tag| source.starts_line(tag.start));
        let verdict = match next {
            _ if !self.could_end(run) => None,
            // An example of a tool that is not offered may have been left unfinished.
            Next::End if quoted.is_some_and(|quoted| quoted.is_offered) => None,
            Next::End if run.openers.is_empty() => {
                (is_whole || ends_call).then_some(Verdict::Ending(source.text.len()))
            }
            // They close the quotation, but for a `</tool_call>` that it never opened.
            _ if quoted.is_some_and(|quoted| quoted.is_tagged || !(is_whole && ends_call)) => None,
            Next::Words if ends_call && (ends_function || !run.value_ends.is_empty()) => {
                let is_apart = is_own || is_whole && source.starts_line(self.cursor);
                is_apart.then_some(Verdict::Ending(end))
            }
            _ if is_whole && is_own && (ends_call || !run.openers.is_empty()) => {
                Some(Verdict::Ending(end))
            }
            // Either `</tool_call>` was dropped, or the value goes on.
            Next::Words if is_whole && !run.has(Kind::OtherEnd) => {
                let is_sure = source.starts_line(self.cursor) && !self.opening.is_in_reasoning;
                match value {
                    None => is_sure.then_some(Verdict::Ending(end)),
                    Some(value) => {
                        (is_sure && value.is_plain()).then_some(Verdict::LastResort(end))
                    }
                }
            }
            _ => None,
        };
        verdict.unwrap_or(match next {
            Next::Unknown => Verdict::Undecided,
            // Without either of the outer tags, it is prose.
            Next::Words if !self.opening.is_tagged && is_whole => Verdict::Abandoned(end),
            Next::Words | Next::End => Verdict::Text,
        })
    }

    /// The more doubtful a call already is, the fewer closing tags it may lack.
    fn could_end(&self, run: &Run) -> bool {
        let [ends_function, ends_call] = [Kind::FunctionEnd, Kind::CallEnd].map(|it| run.has(it));
        if self.value.as_ref().is_some_and(|value| value.holds_call) {
            !run.value_ends.is_empty() && ends_function && ends_call
        } else {
            ends_call || ends_function && self.opening.is_tagged
        }
    }
}
