//! The command line, as people type it.

mod llama_cpp;

use std::any::TypeId;
use std::path::PathBuf;

use clap::builder::{PathBufValueParser, TypedValueParser};
use clap::{Arg, Parser};

/// Reads this process's arguments, or else prints what is wrong with them and exits.
pub fn parse<Arguments: Parser>() -> Arguments {
    let mut command = Arguments::command().mut_subcommands(|it| it.mut_args(forgiving));
    let words = llama_cpp::respell(&command, std::env::args_os().collect());
    let matches = words.and_then(|words| command.try_get_matches_from_mut(words));
    matches.and_then(|it| Arguments::from_arg_matches(&it)).unwrap_or_else(|error| error.exit())
}

/// A shell leaves `~` alone in quotes and after `=`, and PowerShell 5 always does. A negative number
/// is a value, to be refused as one.
fn forgiving(argument: Arg) -> Arg {
    if argument.get_value_parser().type_id() == TypeId::of::<PathBuf>() {
        return argument.value_parser(PathBufValueParser::new().map(lodger_hub::expand_home));
    }
    let takes_values = argument.get_action().takes_values();
    argument.allow_negative_numbers(takes_values)
}
