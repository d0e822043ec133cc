<?php

// Roundcube's Junk and Not junk buttons teach bayesd.
// With the Dovecot recipe in place it is not needed: the buttons move the message, and the move teaches.
//
// To install it, add markasjunk to $config['plugins'] (Debian: roundcube-plugins), and run:
//   install -m 755 config/dovecot/bayesd-report /usr/local/bin/
//   install -m 400 -o www-data /var/lib/bayesd/teach-token /etc/roundcube/bayesd-token
//   install -m 644 config/roundcube/markasjunk.inc.php /etc/roundcube/plugins/markasjunk/config.inc.php
//
// If bayesd is down, Roundcube still reports success, and the cause is in /var/log/roundcube/bayesd.log.

$config['markasjunk_learning_driver'] = 'cmd_learn';

// Roundcube fills in the login (%u) and a file that holds the message (%f), each quoted for the shell.
$config['markasjunk_spam_cmd'] = '/usr/local/bin/bayesd-report http://127.0.0.1:8825 /etc/roundcube/bayesd-token spam %u < %f 2>&1 | tee -a /var/log/roundcube/bayesd.log';
$config['markasjunk_ham_cmd'] = '/usr/local/bin/bayesd-report http://127.0.0.1:8825 /etc/roundcube/bayesd-token ham %u < %f 2>&1 | tee -a /var/log/roundcube/bayesd.log';

// Dragging a message to Junk, or from there to the inbox, counts as pressing the button.
$config['markasjunk_move_spam'] = true;
$config['markasjunk_move_ham'] = true;
