# Runs when an IMAP client moves, copies or uploads a message. bayesd judges what the folders mean.
require ["copy", "environment", "imapsieve", "variables", "vnd.dovecot.imapsieve", "vnd.dovecot.pipe"];

if environment :matches "imap.user" "*" { set "user" "${1}"; }
if environment :matches "imap.mailbox" "*" { set "to" "${1}"; }
if environment :is "imap.cause" "COPY" {
    if environment :matches "vnd.dovecot.mailbox-from" "*" { set "from" "${1}"; }
}

# The user waits for each call, so the commonest moves that teach nothing are not sent.
if string :is "${to}" "Trash" { stop; }
if allof (string :is "${from}" ["", "INBOX"], string :is "${to}" ["INBOX", "Archive", "Drafts", "Sent"]) { stop; }

pipe :copy "bayesd-report" ["move", "${user}", "${to}", "${from}"];
