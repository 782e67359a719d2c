# SPDX-License-Identifier: GPL-2.0
# A module whose debugfs file "fail" takes the commands of kernel_user.rs.
/File::Fail => failure::inject(text),/{
	h
	s/failure::inject/kernel_user::obey/
}
${
	x
	/./r kernel_user.rs
	x
}
