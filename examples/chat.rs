//! Plans a model for this machine and asks it a question: `cargo run --example chat MODEL QUESTION`.

use lodger::{Conversation, Listener, LoadRequest, Message, Model, Update};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1);
    let (name, question) = arguments.next().zip(arguments.next()).ok_or("give MODEL QUESTION")?;

    let planned = LoadRequest::of(name).plan(&Listener::new(|event| eprintln!("{event:?}")))?;
    println!("{}, with a context of {}", planned.plan.verdict, planned.plan.workload.context);

    let conversation =
        Conversation { messages: vec![Message::user(question)], ..Default::default() };
    let answer = Model::load(planned)?.chat(&conversation, |update| {
        if let Update::Answer(text) = update {
            print!("{text}");
        }
    })?;
    println!("\n{:.1} tokens/s", answer.reply.decode_tps());
    Ok(())
}
