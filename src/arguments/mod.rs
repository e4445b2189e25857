//! The command line, as people type it.

mod foreign;

use std::any::TypeId;
use std::env;
use std::path::PathBuf;

use clap::builder::{PathBufValueParser, TypedValueParser};
use clap::{Arg, Parser};

use crate::failure;

/// Reads this process's arguments and whether they ask for JSON, or else prints what is wrong with
/// them and exits.
pub fn parse<Arguments: Parser>() -> (Arguments, bool) {
    let mut command = Arguments::command().mut_subcommands(|it| it.mut_args(forgiving));
    let words = foreign::respell(&command, env::args_os().collect());
    let parsed =
        words.and_then(|words| command.try_get_matches_from_mut(words)).and_then(|matches| {
            let json = matches.subcommand().and_then(|(_, it)| it.try_get_one("json").ok()?);
            Ok((Arguments::from_arg_matches(&matches)?, json == Some(&true)))
        });
    let names_json = || env::args_os().any(|word| word == "--json");
    parsed.unwrap_or_else(|error| failure::in_arguments(&error, names_json()))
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
