name: icm
method: ICM
