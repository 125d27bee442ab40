//! A scheduled pass in each scheduler's own syntax. Paths stay text in all of them.

use std::fmt::Write;

pub struct Task {
    /// Unique to the repository, and safe as a file's name.
    pub name: String,
    pub command: Vec<String>,
    /// A scheduler's own PATH has neither git-speckit, the agents nor the forge's client.
    pub path: String,
    pub minutes: u64,
}

impl Task {
    pub fn systemd_service(&self) -> String {
        let quoted = |text: &str| format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('%', "%%"));
        let command: Vec<String> = self.command.iter().map(|word| quoted(word).replace('$', "$$")).collect();
        // systemd refuses a quote or a backslash in the program's own path, and reads no `$$` there.
        let needs_shell = self.command[0].contains(['\'', '"', '\\', '$']);
        let shell = if needs_shell { r#"/bin/sh -c "exec \"$$@\"" sh "# } else { "" };
        // By default systemd would end the workers together with the pass that started them.
        format!(
            "[Unit]\nDescription=git speckit watch\n\n[Service]\nType=oneshot\nKillMode=process\nEnvironment={}\nExecStart={shell}{}\n",
            quoted(&format!("PATH={}", self.path)),
            command.join(" ")
        )
    }

    pub fn systemd_timer(&self) -> String {
        format!(
            "[Unit]\nDescription=git speckit watch\n\n[Timer]\nOnActiveSec=1min\nOnUnitActiveSec={}min\n\n\
             [Install]\nWantedBy=timers.target\n",
            self.minutes
        )
    }

    pub fn launchd_plist(&self) -> String {
        let string = |text: &str| {
            format!("<string>{}</string>", text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"))
        };
        let entries = [
            ("Label", string(&self.name)),
            (
                "ProgramArguments",
                format!("<array>{}</array>", self.command.iter().map(|word| string(word)).collect::<String>()),
            ),
            ("EnvironmentVariables", format!("<dict><key>PATH</key>{}</dict>", string(&self.path))),
            ("StartInterval", format!("<integer>{}</integer>", self.minutes * 60)),
            ("AbandonProcessGroup", "<true/>".to_owned()),
        ];
        let mut text = String::from("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<plist version=\"1.0\">\n<dict>\n");
        for (key, value) in entries {
            let _ = writeln!(text, "  <key>{key}</key>{value}");
        }
        text + "</dict>\n</plist>\n"
    }

    /// cron counts from the start of each hour or day, so a longer interval is rounded down to hours.
    /// Many crons refuse a command of 1,000 bytes, so PATH comes from `path_file`.
    pub fn cron_line(&self, path_file: &str) -> String {
        let when = match self.minutes {
            minutes @ ..60 => format!("*/{minutes} *"),
            minutes @ ..1440 => format!("0 */{}", minutes / 60),
            _ => "0 0".to_owned(),
        };
        let (file, command) = (shell_words::quote(path_file), shell_words::join(&self.command));
        let command = format!("read -r PATH <{file} && export PATH && {command}");
        format!("{when} * * * {} >/dev/null 2>&1 # {}", command.replace('%', "\\%"), self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::Task;

    #[test]
    fn a_path_stays_one_word_for_every_scheduler() {
        let command = vec!["/bin/tool".to_owned(), "/a b/100% <$x> & \"y\"".to_owned()];
        let task = Task { name: "n".to_owned(), command, path: "/bin".to_owned(), minutes: 120 };
        assert!(task.systemd_service().contains(r#"ExecStart="/bin/tool" "/a b/100%% <$$x> & \"y\"""#));
        assert!(task.launchd_plist().contains(r#"<string>/a b/100% &lt;$x&gt; &amp; "y"</string>"#));
        assert_eq!(
            task.cron_line("/p"),
            r#"0 */2 * * * read -r PATH </p && export PATH && /bin/tool '/a b/100\% <$x> & "y"' >/dev/null 2>&1 # n"#
        );
        let task = Task { command: vec!["/o'neil/tool".to_owned()], ..task };
        assert!(task.systemd_service().contains(r#"ExecStart=/bin/sh -c "exec \"$$@\"" sh "/o'neil/tool""#));
    }
}
