# Runs when an IMAP client moves, copies, uploads or flags a message. bayesd judges what the folders mean.
# The user waits for each call, so the commonest events that teach nothing are not sent.
require ["copy", "date", "environment", "imap4flags", "imapsieve", "relational", "variables",
         "vnd.dovecot.imapsieve", "vnd.dovecot.pipe"];

if environment :matches "imap.user" "*" { set "user" "${1}"; }
if environment :matches "imap.mailbox" "*" { set "to" "${1}"; }

# Flagging or filing counts only for recent mail, which keeps the archiving of a whole year quick.
# Recent mail came this month or the last. Sieve cannot subtract, so in January any December will do.
if currentdate :matches "date" "*-*-*" { set "year" "${1}"; set "month" "${2}"; }
if string :is "${month}" "01" {
    set "since" "${year}";
    if date :is "received" "month" "12" { set "recent" "yes"; }
} elsif string :matches "01 02 03 04 05 06 07 08 09 10 11 12" "*?? ${month}*" {
    set "since" "${year}-${2}${3}";
}
if not date :value "lt" "received" "date" "${since}" { set "recent" "yes"; }

if environment :is "imap.cause" "FLAG" {
    if allof (
        string :is "${recent}" "yes",
        anyof (
            allof (environment :contains "imap.changedflags" "\\Answered", hasflag "\\Answered"),
            allof (environment :contains "imap.changedflags" "\\Flagged", hasflag "\\Flagged")
        )
    ) {
        pipe :copy "bayesd-report" ["flag", "${user}", "${to}"];
    }
    stop;
}

if environment :is "imap.cause" "COPY" {
    if environment :matches "vnd.dovecot.mailbox-from" "*" { set "from" "${1}"; }
}
if string :is "${to}" "Trash" { stop; }
if allof (string :is "${from}" ["", "INBOX"], string :is "${to}" ["INBOX", "Drafts", "Sent"]) { stop; }

if allof (string :is "${from}" "INBOX", string :is "${recent}" "yes", hasflag "\\Seen") {
    pipe :copy "bayesd-report" ["move-seen", "${user}", "${to}", "${from}"];
} elsif not allof (string :is "${from}" ["", "INBOX"], string :is "${to}" "Archive") {
    pipe :copy "bayesd-report" ["move", "${user}", "${to}", "${from}"];
}
