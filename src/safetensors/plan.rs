//! `lodger plan`.

use anyhow::Result;
use comfy_table::Cell;
use lodger::safetensors::{Engine, Plan, Remedy, Workload, sglang};
use lodger::{CommandLine, Query, Surroundings, TensorFolder};
use lodger_planner::{EngineKind, KvType, PlanError, Verdict};
use serde_json::json;

use super::subject::{self, Subject, assumptions, shortage};
use crate::options::Question;
use crate::output;
use crate::report::screen::{self, faint, paragraph, titled, verdict_cell};
use crate::report::{answer, assumed, details, memory, needs, to_type};
use crate::shell::Shell;

/// Prints the plan of the model in `folder`, and says whether it fits.
pub fn plan(folder: &TensorFolder, question: &Question, is_json: bool) -> Result<bool> {
    let Query { machine, request, depth, .. } = question.query(None)?;
    let resolved = Surroundings::probe(&machine)?.resolve(&machine)?;
    let request = subject::request(&request, &resolved.machine)?;
    let subject = Subject::read(folder)?;
    let mut plan = Plan::new(&subject.model, &request).map_err(|why| subject.unusable(why))?;
    if depth > plan.workload.context {
        return Err(PlanError::DepthTooGreat { depth, context: plan.workload.context }.into());
    }
    if plan.engine == Engine::MlxLm && sglang::is_clover(&subject.model) {
        plan.warnings.push(
            "mlx-lm 0.32 has no Clover; llama.cpp runs it on a Mac: `lodger plan clover`".into(),
        );
    }
    let remedies = plan.remedies(&subject.model, &request)?;
    let resized = |vram, ram| resolved.resized(EngineKind::LlamaCpp, vram, ram, machine.reserve);
    let needs = plan.needs(&subject.model, &request, resized);
    let assumptions = assumptions(&plan.assumptions, &resolved.assumptions);

    output::even_if_unread(if is_json {
        let remedy = |Remedy { change, verdict }| json!({ "change": change, "verdict": verdict, "engine": plan.engine.to_string() });
        let mut report = subject.json(&plan, &assumptions);
        report["remedies"] = remedies.into_iter().map(remedy).collect();
        report["needs"] = needs::json(&needs);
        output::print_json(&report)
    } else {
        let ledgers = plan.ledgers();
        let note = "Scratch and program are allowances, and there is no forecast of speed.";
        let sections = [
            answer(&subject.name(), &resolved.machine, plan.verdict, [placement(&plan)]),
            about(&subject, &plan),
            memory::bars(&ledgers),
            format!(
                "{}\n{}",
                memory::table(&ledgers),
                screen::list().add_row([faint(note)]).trim_fmt()
            ),
        ];
        let sometimes = [
            (!plan.fits()).then(|| ways_out(&remedies)),
            needs::text(&needs, plan.engine, plan.workload.context),
            assumed(&assumptions),
            plan.fits().then(|| steps(&subject, &plan)),
        ];
        let sections = sections.into_iter().chain(sometimes.into_iter().flatten());
        output::print(Vec::from_iter(sections).join("\n\n"))
    })?;
    output::warn(&plan.warnings);
    Ok(plan.fits())
}

fn about(Subject { folder, model }: &Subject, plan: &Plan) -> String {
    let Workload { context, kv, batch, slots } = plan.workload;
    let slots = if slots > 1 { format!(" in each of {slots} slots") } else { String::new() };
    let (bytes, format, precision) = (model.bytes(), model.format(), model.precision());
    let file = format!("{folder}, {bytes}, {format} in {precision}");
    let engine = format!("{}: {context} context{slots}, {kv} KV, batch {batch}", plan.engine);
    details(&file, &engine, plan.verdict)
}

fn placement(plan @ Plan { layers, gpu_layers, gpus, .. }: &Plan) -> String {
    match plan.verdict {
        Verdict::TooBig => format!("{}.", shortage(plan)),
        Verdict::Cpu => "It runs from RAM, on the CPU alone.".to_owned(),
        Verdict::Offload => format!(
            "It fits only with {} of {layers} layers in RAM. They cross PCIe for every token, \
             which is slow; a GGUF file would be far faster.",
            layers - gpu_layers
        ),
        Verdict::Resident => {
            let place = if gpus.len() > 1 { "the GPUs" } else { "the GPU" };
            format!("It runs with all {layers} layers on {place}.")
        }
    }
}

fn ways_out(remedies: &[Remedy]) -> String {
    let gguf = paragraph(
        "A GGUF file of the model can be smaller, and can keep its experts or layers in RAM.",
    );
    let mut list = screen::list();
    list.add_rows(remedies.iter().map(|it| [Cell::new(&it.change), verdict_cell(it.verdict)]));
    match remedies {
        [] => format!("{}\n{gguf}", screen::title("No single change is enough")),
        _ => format!("{}\n{gguf}", titled("Any one of these would fit", &list)),
    }
}

fn steps(subject: &Subject, plan: &Plan) -> String {
    let Workload { kv, batch, .. } = plan.workload;
    let bits = kv.is_quantised().then_some(if kv == KvType::Q4_0 { "4" } else { "8" });
    let mut steps = vec![screen::title("To run it")];
    if plan.engine == Engine::MlxLm {
        let address = subject.address().filter(|_| subject.revision().is_none());
        let address = address.as_deref().unwrap_or("DOWNLOADED_FOLDER");
        let batch = batch.0.to_string();
        let mut command =
            CommandLine::of(&["mlx_lm.server", "--model", address, "--prefill-step-size", &batch]);
        command
            .words
            .extend(bits.into_iter().flat_map(|bits| ["--kv-bits", bits]).map(String::from));
        steps.push(paragraph("lodger runs only GGUF files. If mlx-lm knows the architecture:"));
        steps.push(to_type(&command, Shell::Bash));
    } else {
        let device = if plan.gpus.is_empty() { "cpu" } else { "auto" };
        let cache =
            bits.map(|bits| format!(" and a quantised cache of {bits} bits")).unwrap_or_default();
        steps.push(paragraph(format!(
            "lodger runs only GGUF files. In transformers, load it with device_map=\"{device}\", and \
             generate with prefill_chunk_size={}{cache}. `lodger flags --for sglang` plans it for SGLang.",
            batch.0
        )));
    }
    steps.join("\n")
}
