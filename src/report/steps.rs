//! What a person does next, to get from a plan to a running model.

use std::path::Path;

use lodger_planner::EngineKind;

use super::{Report, screen};
use crate::answer::Answer;
use crate::model::companions::TEMPLATE_FILE;
use crate::output::printable;
use crate::shell::{Command, Shell};

/// The room that a command's lines leave at their sides.
const INDENT: usize = 4;

enum Step {
    Do(String),
    Type(Command),
}

impl Report<'_> {
    pub(super) fn steps(&self) -> Option<String> {
        self.answer.forecast?;
        let steps = match self.answer.plan.engine() {
            EngineKind::Lodger => self.steps_for_lodger(),
            EngineKind::LlamaCpp => self.steps_for_llama_cpp()?,
        };
        let shell = Shell::usual_on(self.answer.resolved.os);
        let width = usize::from(screen::width()).saturating_sub(INDENT);
        let text = |step| match step {
            Step::Do(sentence) => screen::paragraph(printable(&sentence)),
            Step::Type(command) => {
                printable(&format!("   {}", shell.lines(&command, width).join("\n   ")))
            }
        };
        let steps: Vec<_> = steps.into_iter().map(text).collect();
        Some(format!("{}\n{}", screen::title("To run it"), steps.join("\n")))
    }

    fn steps_for_lodger(&self) -> Vec<Step> {
        let Answer { question, plan, model, request, cards_here, resolved, .. } = self.answer;
        let name = model.absent().map_or_else(|| self.answer.file_name(), |it| it.label);
        let mut run = typed(&["lodger", if request.serving { "serve" } else { "run" }, &name]);
        let mut machine = question.machine.given();
        // To these commands, a card that is not here is a cap on the one that is.
        if plan.cards.is_empty() && cards_here + resolved.machine.cards.len() > 0 {
            machine.retain(|option| !["--gpu", "--vram"].contains(&option[0].as_str()));
            machine.insert(0, vec!["--gpu".to_owned(), "none".to_owned()]);
        }
        run.words.extend([machine, question.workload.given()].concat().concat());
        self.pull().into_iter().chain([run]).map(Step::Type).collect()
    }

    fn steps_for_llama_cpp(&self) -> Option<Vec<Step>> {
        let answer = self.answer;
        let mut steps = Vec::new();
        let mut addresses: Vec<_> =
            answer.resolved.machine.cards.iter().filter_map(|card| card.address()).collect();
        addresses.dedup();
        for (host, port) in addresses.into_iter().filter_map(|address| address.split_once(':')) {
            steps.push(Step::Do(format!(
                "On {host}, in a network that you trust (it has no password):"
            )));
            steps.push(Step::Type(typed(&["ggml-rpc-server", "-H", "0.0.0.0", "-p", port])));
            steps.push(Step::Do("Then, here:".to_owned()));
        }
        if answer.model.shape.needs_conversion {
            let original = answer.file_name();
            let copy = format!("{}-mainline.gguf", original.trim_end_matches(".gguf"));
            let pulled = answer.model.absent().map(|it| it.download.destination);
            let original = pulled.map_or(original, |path| path.display().to_string());
            steps.extend(self.pull().map(Step::Type));
            steps.push(Step::Type(typed(&["lodger", "convert", &original, "-o", &copy])));
            steps.push(Step::Type(answer.command(Some(Path::new(&copy)), None)?));
            return Some(steps);
        }
        let template = (!answer.model.has_template).then(|| answer.template_source()).flatten();
        if let Some((repo, name)) = template.and_then(|source| source.rsplit_once('/')) {
            steps.push(Step::Do(format!("Download {name} from huggingface.co/{repo}, then:")));
        }
        steps.push(Step::Type(answer.command(None, template.map(|_| Path::new(TEMPLATE_FILE)))?));
        Some(steps)
    }

    /// It plans too, and refuses what does not fit, so it has to be asked the same question.
    fn pull(&self) -> Option<Command> {
        let Answer { question, model, request, .. } = self.answer;
        let mut pull = typed(&["lodger", "pull", &model.absent()?.label]);
        let options = [
            question.machine.given(),
            question.workload.given(),
            question.engine.given(request.engine),
        ];
        pull.words.extend(options.concat().concat());
        pull.words.extend(request.serving.then(|| "--serve".to_owned()));
        Some(pull)
    }
}

fn typed(words: &[&str]) -> Command {
    Command { variables: Vec::new(), words: words.iter().map(|&word| word.to_owned()).collect() }
}
