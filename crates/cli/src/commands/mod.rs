//! One module for each group of commands. A command finds its pipelines, calls the runner and prints.

mod apply;
mod describe;
mod drop_slot;
mod init;
mod read;
mod reference;
mod verify;

use apply::Work;
use mergeline_core::{CancellationToken, Error, Result, SinkPlugin, SourcePlugin, StrategyPlugin};

use crate::{
    args::{Arguments, Command, OutputFormat},
    exit::Exit,
};

pub(crate) async fn dispatch(
    Arguments { command, global }: Arguments,
    cancel: &CancellationToken,
) -> Result<Exit> {
    StrategyPlugin::all()?;
    SourcePlugin::all()?;
    SinkPlugin::all()?;
    let prints_rows =
        matches!(command, Command::Show { .. } | Command::Query { .. } | Command::History { .. });
    if global.output == OutputFormat::Csv && !prints_rows {
        return Err(
            Error::usage("--output csv is for rows: show, query and history").with_hint("use table or json")
        );
    }
    let done = match command {
        Command::Run(run) => return apply::all(Work::Run(&run), &global, cancel).await,
        Command::Plan(run) => return apply::all(Work::Plan(&run), &global, cancel).await,
        Command::Compact(many) => return apply::all(Work::Compact(&many), &global, cancel).await,
        Command::Test(selection) => return verify::test(&selection, &global, cancel).await,
        Command::Validate(selection) => verify::validate(&selection, &global),
        Command::Show { pipeline, limit } => read::show(pipeline, limit, &global, cancel).await,
        Command::Query { sql } => read::query(&sql, &global, cancel).await,
        Command::History { selection, limit } => read::history(&selection, limit, &global, cancel).await,
        Command::DropSlot { pipeline } => drop_slot::of(pipeline, &global, cancel).await,
        Command::Init { folder } => init::write_repo(&folder),
        Command::List => describe::list(global.output),
        Command::Schema { of } => describe::schema(of),
        Command::Completions { shell } => describe::completions(shell),
        Command::Reference => reference::print_page(),
    };
    done.map(|()| Exit::Done)
}
