//! Ctrl-C for one child.

use std::process::{Child, Command};

#[cfg(unix)]
pub fn prepare(_: &mut Command) {}

#[cfg(unix)]
pub fn interrupt(child: &Child) {
    let kill = format!("kill -INT {}", child.id());
    assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
}

#[cfg(windows)]
pub fn prepare(command: &mut Command) {
    use std::os::windows::process::CommandExt;
    command.creation_flags(windows_sys::Win32::System::Threading::CREATE_NEW_PROCESS_GROUP);
}

/// Windows sends only Ctrl-Break to one group, through the console that it shares with this process.
#[cfg(windows)]
#[allow(unsafe_code)] // It has no safe form.
pub fn interrupt(child: &Child) {
    use windows_sys::Win32::System::Console::{CTRL_BREAK_EVENT, GenerateConsoleCtrlEvent};
    // SAFETY: it takes no pointer.
    let is_sent = unsafe { GenerateConsoleCtrlEvent(CTRL_BREAK_EVENT, child.id()) };
    assert_ne!(is_sent, 0, "{}", std::io::Error::last_os_error());
}
